"""Hugging Face `imagefolder`. Labelled images also lie in class folders, which torchvision reads."""

import json
from functools import lru_cache
from typing import Any

from augforge.data.names import safe_names
from augforge.data.writers.items import Files, Item, by_split


@lru_cache(maxsize=1)
def _class_folders(classes: tuple[str, ...]) -> list[str]:
    return safe_names(classes)


def image_folder(item: Item, classes: list[str]) -> str:
    label = item.record.label
    return item.split if label is None else f"{item.split}/{_class_folders(tuple(classes))[label]}"


def annotations(items: list[Item], classes: list[str]) -> Files:
    has_boxes = any(item.record.boxes is not None for item in items)
    has_labels = any(item.record.label is not None for item in items)
    for split, chosen in by_split(items).items():
        lines = []
        for item in chosen:
            row: dict[str, Any] = {"file_name": item.path.partition("/")[2]}
            if (boxes := item.record.boxes) is not None:
                row["objects"] = {"bbox": boxes.xywh.round(4).tolist(), "category": boxes.labels.tolist()}
            if has_labels:
                row["label"] = item.record.label
            lines.append(json.dumps(row) + "\n")
        yield f"{split}/metadata.jsonl", "".join(lines)
    label = {"class_label": {"names": classes}} if classes else "int64"
    objects = [{"name": "bbox", "list": {"list": "float64"}}, {"name": "category", "list": label}]
    features: list[dict[str, Any]] = [{"name": "image", "dtype": "image"}]
    features += [{"name": "objects", "struct": objects}] if has_boxes else []
    features += [{"name": "label", "dtype": label}] if has_labels else []
    # Named files keep `datasets` from taking a split's name out of an image's.
    files = [{"split": split, "path": f"{split}/**"} for split in by_split(items)]
    header = {
        "configs": [{"config_name": "default", "data_files": files, "features": features}],
        "dataset_info": {"features": features},
        "box_format": "xywh",
    }
    body = "Open it with `datasets.load_dataset(path)`. Boxes are `[x, y, width, height]` in pixels."
    yield "README.md", f"---\n{json.dumps(header, indent=1, ensure_ascii=False)}\n---\n\n{body}\n"
