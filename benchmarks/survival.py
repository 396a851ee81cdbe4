"""How often `cyclegan`'s survival test rejects objects that were erased or moved, and those under a tint and haze.

Usage: survival.py [SPLIT]. Every output also gets a tint and haze, as a translation would give it.
"""

import sys

import cv2
import numpy as np
from measure import dataset

from augforge.data.load import load, sample_of
from augforge.data.options import DataOptions
from augforge.images import decode
from augforge.plugin import survival_score
from augforge_gan.cyclegan.options import CycleGanOptions


def hazed(image, rng):
    """Each channel keeps 10 to 80% of its light, under a veil that thickens across the frame."""
    kept = rng.uniform(0.1, 0.8, 3) * np.linspace(1, rng.uniform(0.5, 1), len(image))[:, None, None]
    soft = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 1))
    return (soft * kept + rng.uniform(20, 200, 3) * (1 - kept)).round().astype(np.uint8)


def erased(image, box):
    left, top, right, bottom = box.round().astype(int)
    hole = np.zeros(image.shape[:2], np.uint8)
    hole[top:bottom, left:right] = 1
    return cv2.inpaint(image, hole, 2, cv2.INPAINT_TELEA)


def moved(image, box, rng):
    """By a third of the box, in any direction. The box then overlaps its object's by about half."""
    angle = rng.uniform(0, 2 * np.pi)
    shift = (box[2:] - box[:2]) / 3 * (np.cos(angle), np.sin(angle))
    return cv2.warpAffine(image, np.column_stack([np.eye(2), shift]), image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


split, threshold = sys.argv[1] if len(sys.argv) > 1 else "validation", CycleGanOptions().survival
for name in ("screws", "deeptrash", "aquarium"):
    rng, scores = np.random.default_rng(0), []
    for record in sample_of(load(DataOptions(path=str(dataset(name)))).splits[split], 100, 0):
        image = decode(record.read())
        for box in record.boxes.xyxy[:3]:
            changes = erased(image, box), moved(image, box, rng), image
            scores.append([survival_score(image, hazed(each, rng), box) for each in changes])
    gone, shifted, tinted = (np.array(scores) < threshold).mean(axis=0)
    print(f"{name}: of {len(scores)} objects, it rejects {gone:.1%} erased, {shifted:.1%} moved, {tinted:.1%} tinted")
