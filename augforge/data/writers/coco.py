"""COCO: a folder of images for each split, and `annotations/instances_SPLIT.json`."""

import json
from typing import Any

from augforge.data.writers.items import Files, Item, by_split


def image_folder(item: Item, classes: list[str]) -> str:
    return item.split


def annotations(items: list[Item], classes: list[str]) -> Files:
    # Ids start at 1: pycocotools takes an annotation id of 0 for "no match".
    categories = [{"id": index, "name": name} for index, name in enumerate(classes, 1)]
    for split, chosen in by_split(items).items():
        images: list[dict[str, Any]] = []
        objects: list[dict[str, Any]] = []
        for number, item in enumerate(chosen, 1):
            record, boxes = item.record, item.record.boxes
            assert boxes is not None
            images.append({"id": number, "file_name": item.file_name, "width": record.width, "height": record.height})
            for box, label in zip(boxes.xywh.round(4).tolist(), boxes.labels.tolist(), strict=True):
                shape = {"bbox": box, "area": round(box[2] * box[3], 4), "iscrowd": 0}
                objects.append({"id": len(objects) + 1, "image_id": number, "category_id": label + 1, **shape})
        document = {"info": {}, "licenses": [], "categories": categories, "images": images, "annotations": objects}
        yield f"annotations/instances_{split}.json", json.dumps(document)
