"""`augforge.transform` against a plain Albumentations `Compose` with boxes, on decoded images and one core."""

import statistics
import time

import albumentations as A
import cv2
from measure import ROUNDS, dataset

import augforge

IMAGES = 300
TRANSFORMS = {
    "HorizontalFlip": {"p": 0.5},
    "Affine": {"rotate": [-15, 15], "scale": [0.9, 1.1], "rotate_method": "ellipse", "p": 0.7},
    "HueSaturationValue": {"p": 0.7},
    "RandomBrightnessContrast": {"p": 0.7},
    "GaussianBlur": {"p": 0.3},
}


def rate(function, samples):
    start = time.process_time()
    for sample in samples:
        function(sample)
    return len(samples) / (time.process_time() - start)


cv2.setNumThreads(1)
step = {"albumentations": {"transforms": [{name: each} for name, each in TRANSFORMS.items()]}}
compose = A.Compose(
    [getattr(A, name)(**each) for name, each in TRANSFORMS.items()],
    A.BboxParams("pascal_voc", label_fields=["labels"], min_visibility=0.25, clip=True),
)
for name in ("deeptrash", "aquarium"):
    data = {"path": str(dataset(name)), "limit": IMAGES}
    transform = augforge.transform({"data": data, "branches": {"made": {"steps": [step]}}})
    samples = list(transform.samples)
    plain = lambda each: compose(image=each.image, bboxes=each.boxes.xyxy, labels=each.boxes.labels)  # noqa: E731
    rounds = [(rate(transform, samples), rate(plain, samples)) for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"| `transform` on {name} | {ours:.0f} images/s | `Compose` {theirs:.0f} | {ours / theirs:.2f} | 1 |")
