"""Resize to the networks' resolution and back. They see the whole frame at once, so there are no seams."""

from dataclasses import replace

import cv2
import numpy as np

from augforge.plugin import Sample
from augforge_gan.images import resized

MAX_ASPECT = 4
MIN_VARIANCE = 1.0  # grey levels, squared: structure too faint to say what became of it


def to_network_size(sample: Sample, size: int, square: bool) -> Sample:
    sides = np.array([sample.width, sample.height])
    aspect = np.minimum(sides / sides.min(), 1 if square else MAX_ASPECT)
    width, height = (np.round(aspect * size / 8) * 8).astype(int).tolist()
    boxes = sample.boxes and sample.boxes.moved(sample.boxes.xyxy * np.tile((width, height) / sides, 2))
    return replace(sample, image=resized(sample.image, width, height), boxes=boxes)


def to_source_size(source: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Upsample `after`, and add the source's high frequencies that downsampling to `before` lost.

    Their gain is what the translation did locally to the next lower band.
    """
    height, width = source.shape[:2]
    before, after = before.astype(np.float32), after.astype(np.float32)
    old, new = (each - cv2.GaussianBlur(each, (0, 0), 1.5) for each in (before, after))
    global_gain = np.sqrt((after.var(axis=(0, 1)) + MIN_VARIANCE) / (before.var(axis=(0, 1)) + MIN_VARIANCE))
    covariance, variance = (cv2.GaussianBlur(old * each, (0, 0), 2) for each in (new, old))
    gain = np.clip((covariance + MIN_VARIANCE * global_gain) / (variance + MIN_VARIANCE), -2, 2)
    result = source - resized(before, width, height)
    result *= resized(gain, width, height)
    result += resized(after, width, height)
    return np.asarray(result.round().clip(0, 255).astype(np.uint8))
