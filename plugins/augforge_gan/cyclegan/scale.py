"""Between a picture's own size and the networks'. They see the whole frame at once, so there are no seams."""

import cv2
import numpy as np

from augforge.plugin import Sample
from augforge_gan.pictures import resized

MAX_ASPECT = 4
WEAK = 1.0  # grey levels, squared: structure too faint to say what became of it


def working(sample: Sample, size: int, square: bool) -> Sample:
    sides = np.array([sample.width, sample.height])
    aspect = np.minimum(sides / sides.min(), 1 if square else MAX_ASPECT)
    width, height = (np.round(aspect * size / 8) * 8).astype(int).tolist()
    boxes = sample.boxes and sample.boxes.moved(sample.boxes.xyxy * np.tile((width, height) / sides, 2))
    return Sample(resized(sample.image, width, height), boxes)


def at_own_size(source: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """`after`, with the detail that `before` is too small for, wherever the next coarser detail was kept."""
    height, width = source.shape[:2]
    before, after = before.astype(np.float32), after.astype(np.float32)
    old, new = (each - cv2.GaussianBlur(each, (0, 0), 1.5) for each in (before, after))
    usual = np.sqrt((after.var(axis=(0, 1)) + WEAK) / (before.var(axis=(0, 1)) + WEAK))
    shared, total = (cv2.GaussianBlur(old * each, (0, 0), 2) for each in (new, old))
    gain = np.clip((shared + WEAK * usual) / (total + WEAK), -2, 2)
    result = source - resized(before, width, height)
    result *= resized(gain, width, height)
    result += resized(after, width, height)
    return np.asarray(result.round().clip(0, 255).astype(np.uint8))
