"""YOLO, for Ultralytics."""

import json

from augforge.data.writers.items import Files, Item, by_split

FOLDERS = {"train": "train", "validation": "val", "test": "test"}


def image_folder(item: Item, classes: list[str]) -> str:
    return f"images/{FOLDERS[item.split]}"


def annotations(items: list[Item], classes: list[str]) -> Files:
    for item in items:
        record, boxes = item.record, item.record.boxes
        assert boxes is not None
        rows = boxes.yolo(record.width, record.height)
        lines = [
            " ".join([str(label), *(f"{value:.8f}" for value in row)])
            for label, row in zip(boxes.labels, rows, strict=True)
        ]
        yield f"labels/{FOLDERS[item.split]}/{item.stem}.txt", "".join(f"{line}\n" for line in lines)
    present = [FOLDERS[split] for split in by_split(items)]
    # Without `path`, Ultralytics looks beside this file, wherever the folder has been moved.
    lines = [f"{folder}: images/{folder}" for folder in present]
    for required in ("train", "val"):
        if required not in present:
            lines.append(
                f"{required}: images/{present[0]}  # a stand-in: Ultralytics needs this split, the data had none"
            )
    # Quoted, or a class called `no` would be read as False.
    lines += ["names:", *(f"  {index}: {json.dumps(name, ensure_ascii=False)}" for index, name in enumerate(classes))]
    yield "data.yaml", "\n".join(lines) + "\n"
