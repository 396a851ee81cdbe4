"""COCO: a folder of images and a JSON file for each split."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from augforge.data.records import Record
from augforge.data.tree import basename
from augforge.data.writers.base import Files, Splits, Writer, skeleton_in

SUPERCATEGORY = "objects"
ROBOFLOW_FOLDERS = {"train": "train", "validation": "valid", "test": "test"}


class CocoWriter(Writer):
    """COCO, for pycocotools."""

    holds_crowd = True
    tasks = ("detect", "segment", "pose", "obb")

    def image_folder(self, split: str, record: Record) -> str:
        return split

    def file_of(self, split: str) -> str:
        return f"annotations/instances_{split}.json"

    def categories(self, splits: Splits) -> list[dict[str, Any]]:
        # Ids start at 1: pycocotools takes an annotation id of 0 for "no match".
        shared: dict[str, Any] = {"supercategory": SUPERCATEGORY}
        if skeleton := skeleton_in(splits):
            shared |= {"keypoints": skeleton.names, "skeleton": [[a + 1, b + 1] for a, b in skeleton.edges]}
            shared |= {"flip_idx": skeleton.flip_idx} if skeleton.flip_idx else {}
        return [{"id": index, "name": name, **shared} for index, name in enumerate(self.classes, 1)]

    def annotations(self, splits: Splits) -> Files:
        categories = self.categories(splits)
        for split, records in splits.items():
            images: list[dict[str, Any]] = []
            objects: list[dict[str, Any]] = []
            for path, record in records.items():
                number, size = self.image_ids[path], {"width": record.width, "height": record.height}
                images.append({"id": number, "file_name": basename(path), **size})
                for each in _objects(record):
                    objects.append({"id": len(objects) + 1, "image_id": number, **each})
            document: dict[str, Any] = {
                "info": {},
                "licenses": [],
                "categories": categories,
                "images": images,
                "annotations": objects,
            }
            document |= {} if self.task == "detect" else {"task": self.task}
            yield self.file_of(split), json.dumps(document)


class RfDetrWriter(CocoWriter):
    """COCO as Roboflow lays it out, for RF-DETR."""

    def image_folder(self, split: str, record: Record) -> str:
        return ROBOFLOW_FOLDERS[split]

    def file_of(self, split: str) -> str:
        return f"{ROBOFLOW_FOLDERS[split]}/_annotations.coco.json"

    def categories(self, splits: Splits) -> list[dict[str, Any]]:
        # RF-DETR gives its head one output for each category, and uses the ids as indices.
        return [{"id": 0, "name": SUPERCATEGORY, "supercategory": "none"}, *super().categories(splits)]

    def notes(self, splits: Splits) -> list[str]:
        missing = [split for split in ROBOFLOW_FOLDERS if split not in splits]
        return [f"there is no {' or '.join(missing)} split, which RF-DETR may ask for."] if missing else []


def _objects(record: Record) -> Iterator[dict[str, Any]]:
    boxes = record.boxes
    assert boxes is not None
    columns = boxes.xywh.round(4), boxes.labels, *map(boxes.column, ("crowd", "scores", "polygons", "oriented"))
    rows = zip(*(column.tolist() for column in columns), boxes.column("keypoints"), strict=True)
    for box, label, crowd, score, polygon, oriented, keypoints in rows:
        annotation = {"category_id": label + 1, "bbox": box, "area": round(box[2] * box[3], 4), "iscrowd": int(crowd)}
        annotation |= {"score": score} if math.isfinite(score) else {}
        annotation |= _segmentation(polygon, crowd, record) if polygon else {}
        annotation |= {"oriented": True} if oriented else {}
        if not np.isnan(keypoints).any():
            values = [value for x, y, flag in keypoints.round(4).tolist() for value in (x, y, int(flag))]
            annotation |= {"keypoints": values, "num_keypoints": int(np.count_nonzero(keypoints[:, 2]))}
        yield annotation


def _segmentation(polygon: Any, crowd: bool, record: Record) -> dict[str, Any]:
    """Outlines for an object and RLE for a crowd region, as in COCO's own files."""
    from pycocotools import mask as rles

    from augforge.geometry.polygons import outlines, repaired

    rings = [ring.round(4).ravel().tolist() for ring in outlines(polygon)]
    if not crowd:
        return {"segmentation": rings, "area": round(repaired(np.array([polygon]))[0].area, 4)}
    rle = rles.merge(rles.frPyObjects(rings, record.height, record.width))
    return {"segmentation": {**rle, "counts": rle["counts"].decode()}, "area": int(rles.area(rle))}
