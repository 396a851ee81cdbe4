"""The baseline: what a careful user would write by hand. Usage: pool_script.py YOLO_FOLDER OUT WORKERS"""

import os
import sys
from multiprocessing import Pool
from pathlib import Path

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import cv2

COPIES = 4
SOURCE, OUT = Path(sys.argv[1]), Path(sys.argv[2])

cv2.setNumThreads(0)
augment = A.Compose(
    [
        A.HorizontalFlip(p=0.5),
        A.Affine(scale=(0.9, 1.1), translate_percent=(-0.05, 0.05), rotate=(-15, 15), rotate_method="ellipse", p=1),
        A.HueSaturationValue(p=1),
        A.RandomBrightnessContrast(p=1),
        A.GaussianBlur(p=0.3),
    ],
    bbox_params=A.BboxParams("yolo", label_fields=["labels"], clip=True, min_visibility=0.2),
)


def work(path):
    image = cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)
    rows = [line.split() for line in (SOURCE / "train/labels" / f"{path.stem}.txt").read_text().splitlines()]
    boxes, labels = [list(map(float, row[1:])) for row in rows], [int(row[0]) for row in rows]
    for copy in range(COPIES):
        made = augment(image=image, bboxes=boxes, labels=labels)
        pixels = cv2.cvtColor(made["image"], cv2.COLOR_RGB2BGR)
        cv2.imwrite(str(OUT / f"{path.stem}_{copy}.jpg"), pixels, [cv2.IMWRITE_JPEG_QUALITY, 95])
        lines = [" ".join(map(str, [int(k), *box])) for k, box in zip(made["labels"], made["bboxes"], strict=True)]
        (OUT / f"{path.stem}_{copy}.txt").write_text("\n".join(lines))


if __name__ == "__main__":
    OUT.mkdir(parents=True)
    with Pool(int(sys.argv[3])) as pool:
        pool.map(work, sorted((SOURCE / "train/images").iterdir()), chunksize=16)
