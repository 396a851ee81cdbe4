"""What the baseline scripts share: a YOLO folder's training split, and the work of a recipe's `classical` branch."""

import os
from functools import cache
from pathlib import Path

import cv2
import yaml

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

COPIES = 4
RECIPE = Path(os.environ.get("RECIPE", Path(__file__).parent.parent / "classical.yaml"))
JPEG = [cv2.IMWRITE_JPEG_QUALITY, 95]


def images(source):
    return sorted((source / "train/images").iterdir())


def read(path):
    """The picture, its YOLO boxes and their classes."""
    rows = [line.split() for line in (path.parent.parent / "labels" / f"{path.stem}.txt").read_text().splitlines()]
    rows = [row for row in rows if float(row[3]) and float(row[4])]  # Albumentations raises on a box of no area
    image = cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)
    return image, [list(map(float, row[1:])) for row in rows], [int(row[0]) for row in rows]


def encoded(image):
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), JPEG)[1].tobytes()


def write(stem, image, boxes, labels):
    stem.with_name(f"{stem.name}.jpg").write_bytes(encoded(image))
    lines = [" ".join(map(str, [int(label), *box])) for label, box in zip(labels, boxes, strict=True)]
    stem.with_name(f"{stem.name}.txt").write_text("\n".join(lines))


@cache
def classical():
    """Call it before forking, so that only the parent imports the library."""
    import albumentations as A

    cv2.setNumThreads(0)
    (step,) = yaml.safe_load(RECIPE.read_text())["branches"]["classical"]["steps"]
    transforms = [getattr(A, name)(**each[name]) for each in step["albumentations"]["transforms"] for name in each]
    boxes = A.BboxParams("yolo", label_fields=["labels"], clip=True, min_visibility=0.2)
    return A.Compose(transforms, bbox_params=boxes)


def copies(path):
    image, boxes, labels = read(path)
    for _ in range(COPIES):
        made = classical()(image=image, bboxes=boxes, labels=labels)
        yield made["image"], made["bboxes"], made["labels"]
