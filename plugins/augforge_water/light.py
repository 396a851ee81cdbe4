"""Convert between sRGB and linear light, and the coarse maps that describe light across a frame."""

from typing import NamedTuple

import cv2
import numpy as np

GRID = 24  # cells across a map
GRID_Y, GRID_X = (np.indices((GRID, GRID), np.float32) + 0.5) / GRID
LEVELS = 2**14 - 1

_srgb_levels, _linear_levels = np.arange(256) / 255, np.minimum(np.arange(2**16) / LEVELS, 1)
TO_LINEAR = np.where(_srgb_levels <= 0.04045, _srgb_levels / 12.92, ((_srgb_levels + 0.055) / 1.055) ** 2.4).astype(
    np.float32
)
TO_SRGB = (
    255 * np.where(_linear_levels <= 0.0031308, 12.92 * _linear_levels, 1.055 * _linear_levels ** (1 / 2.4) - 0.055)
    + 0.5
).astype(np.uint8)


class WaterMaps(NamedTuple):
    """The image formation model: a pixel becomes `scene * direct + veiling_light`.

    Both are coarse maps over the frame. `blur` is a Gaussian's sigma, as a share of the frame's side.
    """

    direct: np.ndarray
    veiling_light: np.ndarray
    blur: float
    noise: float = 0  # grey levels
    mix: np.ndarray | None = None  # a 3x3 matrix on the scene's channels, applied first


def to_linear(image: np.ndarray) -> np.ndarray:
    return np.asarray(cv2.LUT(image, TO_LINEAR))


def to_srgb(light: np.ndarray) -> np.ndarray:
    """Of any float32 picture. OpenCV's conversion saturates, which clips it."""
    return TO_SRGB.take(cv2.addWeighted(light, LEVELS, light, 0, 0, dtype=cv2.CV_16U))


def thumbnail(image: np.ndarray, side: int) -> np.ndarray:
    """In linear light. An area filter is quick only by whole factors."""
    return to_linear(cv2.resize(cv2.resize(image, (4 * side, 4 * side)), (side, side), interpolation=cv2.INTER_AREA))


def relief(rng: np.random.Generator, amount: float) -> np.ndarray:
    """A map of factors on the distance to the scene: a slope, mostly farther at the top, plus smooth noise."""
    tilt = rng.normal(0, 0.7)
    hills = cv2.resize(rng.standard_normal((4, 4), np.float32), (GRID, GRID), interpolation=cv2.INTER_CUBIC)
    shape = 3 * (np.sin(tilt) * GRID_X - np.cos(tilt) * GRID_Y) + 0.6 * hills
    return np.asarray(np.exp(amount * (shape - shape.mean()) / shape.std())[..., None])
