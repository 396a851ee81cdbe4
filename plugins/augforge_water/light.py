"""Between sRGB and linear light, and the coarse maps that describe light across a frame."""

from typing import NamedTuple

import cv2
import numpy as np

GRID = 24  # cells across a map
DOWN, ACROSS = (np.indices((GRID, GRID), np.float32) + 0.5) / GRID
LEVELS = 2**14 - 1

_coded, _plain = np.arange(256) / 255, np.minimum(np.arange(2**16) / LEVELS, 1)
TO_LINEAR = np.where(_coded <= 0.04045, _coded / 12.92, ((_coded + 0.055) / 1.055) ** 2.4).astype(np.float32)
TO_SRGB = (255 * np.where(_plain <= 0.0031308, 12.92 * _plain, 1.055 * _plain ** (1 / 2.4) - 0.055) + 0.5).astype(
    np.uint8
)


class Look(NamedTuple):
    """A pixel becomes `scene * direct + veil`. Both are maps. `blur` is a share of the frame's side."""

    direct: np.ndarray
    veil: np.ndarray
    blur: float
    noise: float = 0  # grey levels
    mix: np.ndarray | None = None  # of the scene's channels, first


def linear(image: np.ndarray) -> np.ndarray:
    return np.asarray(cv2.LUT(image, TO_LINEAR))


def srgb(light: np.ndarray) -> np.ndarray:
    """Of any float32 picture. OpenCV's conversion saturates, which clips it."""
    return TO_SRGB.take(cv2.addWeighted(light, LEVELS, light, 0, 0, dtype=cv2.CV_16U))


def thumbnail(image: np.ndarray, side: int) -> np.ndarray:
    """Linear. An area filter is quick only by whole factors."""
    return linear(cv2.resize(cv2.resize(image, (4 * side, 4 * side)), (side, side), interpolation=cv2.INTER_AREA))


def relief(rng: np.random.Generator, amount: float) -> np.ndarray:
    """A factor on the range: a slope that is mostly farther at the top, and some hills."""
    tilt = rng.normal(0, 0.7)
    hills = cv2.resize(rng.standard_normal((4, 4), np.float32), (GRID, GRID), interpolation=cv2.INTER_CUBIC)
    shape = 3 * (np.sin(tilt) * ACROSS - np.cos(tilt) * DOWN) + 0.6 * hills
    return np.asarray(np.exp(amount * (shape - shape.mean()) / shape.std())[..., None])
