"""How far a blur moves the image, in (x, y) pixels. The library calls these image-only, and leaves boxes behind."""

from typing import Any

import numpy as np

from augforge_albumentations.library import A

MIN_GLASS_SHIFT = 1  # px; a smaller mean is lost in how far single pixels scatter


def may_shift(transform: Any) -> bool:
    if isinstance(transform, A.MotionBlur):
        return bool(transform.allow_shifted or any(transform.direction_range))
    if isinstance(transform, A.Morphological):
        return bool(morphology_shift(transform).any())
    return isinstance(transform, A.GlassBlur)


def morphology_shift(transform: Any) -> np.ndarray:
    """A kernel with an even side has no middle pixel."""
    return np.asarray((1 - np.array(transform.scale) % 2) / 2)


def motion_blur_shift(kernel: np.ndarray) -> np.ndarray:
    """The kernel is correlated with the image, so the image moves against the offset of its centroid."""
    offsets = np.arange(len(kernel)) - len(kernel) // 2
    return -np.array([kernel.sum(axis=0) @ offsets, kernel.sum(axis=1) @ offsets]).round(3)


def glass_blur_shift(transform: Any, drawn: dict[str, Any]) -> np.ndarray:
    """Its swaps favour one direction. Sending each pixel's coordinates through the same swaps measures that."""
    height, width = drawn["shape"][:2]
    rows, columns = np.indices((height, width), np.float32)
    coordinates = np.dstack([columns, rows])
    moves = coordinates - transform.apply(coordinates, **drawn)
    # What drifts out at one border comes back at another, so only the middle shows the drift.
    shift = moves[height // 4 : height - height // 4, width // 4 : width - width // 4].mean(axis=(0, 1))
    return np.asarray(shift if np.abs(shift).max() >= MIN_GLASS_SHIFT else np.zeros(2))
