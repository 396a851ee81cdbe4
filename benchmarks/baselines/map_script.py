"""The same with `datasets.map`, returning JPEG bytes. Usage: map_script.py YOLO_FOLDER OUT"""

import sys
from pathlib import Path

import by_hand
import datasets

SOURCE, OUT = map(Path, sys.argv[1:])
BOXES = datasets.List(datasets.List(datasets.Value("float64")))
FEATURES = datasets.Features(image=datasets.Image(), bbox=BOXES, category=datasets.List(datasets.Value("int64")))


def work(batch):
    rows = {name: [] for name in FEATURES}
    for path in batch["path"]:
        for image, boxes, labels in by_hand.copies(Path(path)):
            rows["image"].append({"bytes": by_hand.encoded(image), "path": None})
            rows["bbox"].append(boxes)
            rows["category"].append(list(map(int, labels)))
    return rows


if __name__ == "__main__":
    OUT.mkdir(parents=True)
    by_hand.classical()
    datasets.disable_progress_bars()
    paths = datasets.Dataset.from_dict({"path": list(map(str, by_hand.images(SOURCE)))})
    settings = {"remove_columns": "path", "features": FEATURES, "cache_file_name": str(OUT / "train.arrow")}
    paths.map(work, batched=True, batch_size=64, num_proc=2, **settings)
