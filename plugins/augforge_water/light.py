"""Convert between sRGB and linear light, and the coarse maps that describe light across a frame."""

from typing import NamedTuple

import cv2
import numpy as np

GRID = 24  # cells across a map
GRID_Y, GRID_X = (np.indices((GRID, GRID), np.float32) + 0.5) / GRID
LEVELS = 2**14 - 1
MIN_SIGMA, MIN_SIDE = 1.5, 400  # px, that are left of a blur and of an image when they are shrunk
STRIP = 2**18  # pixels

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


def _strips(image: np.ndarray, multiple: int = 1) -> list[slice]:
    """Runs of rows, to work on in turn where a whole photograph's temporaries would take gigabytes."""
    rows = multiple * max(1, STRIP // (image.shape[1] * multiple))
    return [slice(top, top + rows) for top in range(0, len(image), rows)]


def shrunk(picture: np.ndarray, factor: int) -> np.ndarray:
    """The mean of each square of this side. The last row and column are repeated to fill theirs."""
    below, right = (-side % factor for side in picture.shape[:2])
    filled = cv2.copyMakeBorder(picture, 0, below, 0, right, cv2.BORDER_REPLICATE)
    size = [side // factor for side in filled.shape[1::-1]]
    return np.asarray(cv2.resize(filled, size, interpolation=cv2.INTER_AREA))


def shrunk_to_linear(image: np.ndarray, factor: int) -> np.ndarray:
    if factor == 1:
        return to_linear(image)
    return np.vstack([shrunk(to_linear(image[rows]), factor) for rows in _strips(image, factor)])


def to_srgb(light: np.ndarray) -> np.ndarray:
    """Of any float32 picture. OpenCV's conversion saturates, which clips it."""
    image = np.empty(light.shape, np.uint8)
    for rows in _strips(light):
        levels = cv2.addWeighted(light[rows], LEVELS, light[rows], 0, 0, dtype=cv2.CV_16U)
        TO_SRGB.take(levels, out=image[rows], mode="clip")  # the default mode would fill a buffer first
    return image


def reduction_for(sigma: float, image: np.ndarray) -> int:
    """By what factor an image may be shrunk for a Gaussian blur, whose cost a pixel would else grow with its sigma."""
    return max(1, min(int(sigma / MIN_SIGMA), min(image.shape[:2]) // MIN_SIDE))


def enlarged(small: np.ndarray, factor: int, like: np.ndarray) -> np.ndarray:
    """The reverse of `shrunk`."""
    if factor == 1:
        return small
    return np.ascontiguousarray(cv2.resize(small, None, fx=factor, fy=factor)[: like.shape[0], : like.shape[1]])


def thumbnail(image: np.ndarray, side: int) -> np.ndarray:
    """In linear light. An area filter is quick only by whole factors."""
    return to_linear(cv2.resize(cv2.resize(image, (4 * side, 4 * side)), (side, side), interpolation=cv2.INTER_AREA))


def relief(rng: np.random.Generator, amount: float) -> np.ndarray:
    """A map of factors on the distance to the scene: a slope, mostly farther at the top, plus smooth noise."""
    tilt = rng.normal(0, 0.7)
    hills = cv2.resize(rng.standard_normal((4, 4), np.float32), (GRID, GRID), interpolation=cv2.INTER_CUBIC)
    shape = 3 * (np.sin(tilt) * GRID_X - np.cos(tilt) * GRID_Y) + 0.6 * hills
    return np.asarray(np.exp(amount * (shape - shape.mean()) / shape.std())[..., None])
