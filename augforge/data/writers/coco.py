"""COCO: a folder of images for each split, and `annotations/instances_SPLIT.json`."""

import json
import math
from collections.abc import Iterator
from typing import Any

from augforge.boxes import Boxes
from augforge.data.records import Record
from augforge.data.tree import basename
from augforge.data.writers.base import Files, Splits, Writer


class CocoWriter(Writer):
    """COCO, for pycocotools."""

    holds_crowd = True

    def image_folder(self, split: str, record: Record) -> str:
        return split

    def annotations(self, splits: Splits) -> Files:
        # Ids start at 1: pycocotools takes an annotation id of 0 for "no match".
        categories = [{"id": index, "name": name} for index, name in enumerate(self.classes, 1)]
        for split, records in splits.items():
            images: list[dict[str, Any]] = []
            objects: list[dict[str, Any]] = []
            for number, (path, record) in enumerate(records.items(), 1):
                assert record.boxes is not None
                size = {"width": record.width, "height": record.height}
                images.append({"id": number, "file_name": basename(path), **size})
                for each in _objects(record.boxes):
                    objects.append({"id": len(objects) + 1, "image_id": number, **each})
            document = {"info": {}, "licenses": [], "categories": categories, "images": images, "annotations": objects}
            yield f"annotations/instances_{split}.json", json.dumps(document)


def _objects(boxes: Boxes) -> Iterator[dict[str, Any]]:
    columns = boxes.xywh.round(4), boxes.labels, boxes.column("crowd"), boxes.column("scores")
    for box, label, crowd, score in zip(*(column.tolist() for column in columns), strict=True):
        annotation = {"category_id": label + 1, "bbox": box, "area": round(box[2] * box[3], 4), "iscrowd": int(crowd)}
        yield annotation | ({"score": score} if math.isfinite(score) else {})
