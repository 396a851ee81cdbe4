"""COCO: a folder of images for each split, and `annotations/instances_SPLIT.json`."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from augforge.data.records import Record
from augforge.data.tree import basename
from augforge.data.writers.base import Files, Splits, Writer, skeleton_in


class CocoWriter(Writer):
    """COCO, for pycocotools."""

    holds_crowd = True
    tasks = ("detect", "segment", "pose", "obb")

    def image_folder(self, split: str, record: Record) -> str:
        return split

    def annotations(self, splits: Splits) -> Files:
        # Ids start at 1: pycocotools takes an annotation id of 0 for "no match".
        shared: dict[str, Any] = {}
        if skeleton := skeleton_in(splits):
            shared = {"keypoints": skeleton.names, "skeleton": [[a + 1, b + 1] for a, b in skeleton.edges]}
            shared |= {"flip_idx": skeleton.flip_idx} if skeleton.flip_idx else {}
        categories = [{"id": index, "name": name, **shared} for index, name in enumerate(self.classes, 1)]
        for split, records in splits.items():
            images: list[dict[str, Any]] = []
            objects: list[dict[str, Any]] = []
            for number, (path, record) in enumerate(records.items(), 1):
                size = {"width": record.width, "height": record.height}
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
            yield f"annotations/instances_{split}.json", json.dumps(document)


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
