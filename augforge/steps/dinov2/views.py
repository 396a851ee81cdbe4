"""The pictures that the backbone sees: zoomed views of whole images, and crops around boxes."""

from collections.abc import Sequence

import cv2
import numpy as np

from augforge.plugin import Boxes
from augforge.steps.dinov2.backbone import PATCH

PADDING = (114, 114, 114)
SIDES = (224, 280, 336, 392, 448)
PATCHES_AN_OBJECT = 4
MIN_VISIBLE = 0.25
CROP_PATCHES = 8
CROP_CONTEXT = 1.8
MIN_CROP_PIXELS = 24


def side_for(relative_sizes: Sequence[float]) -> int:
    """The least image side at which the median object, given as a share of that side, spans enough patches."""
    wanted = PATCHES_AN_OBJECT * PATCH / np.median(relative_sizes)
    return next((side for side in SIDES if side >= wanted), SIDES[-1])


def recoloured(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With a random gamma and white balance."""
    table = 255 * np.linspace(0, 1, 256)[:, None] ** rng.uniform(0.75, 1.3) * rng.uniform(0.8, 1.2, 3)
    return cv2.LUT(image, table.clip(0, 255).astype(np.uint8)[None])


def _whole_patches(size: np.ndarray) -> np.ndarray:
    return np.maximum(np.ceil(size / PATCH), 2).astype(int) * PATCH


def _resampled(image: np.ndarray, scale: np.ndarray, shift: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The pixel edge `x` goes to `x * scale + shift`."""
    if scale.max() < 0.8:  # warpAffine does not antialias
        full = np.array(image.shape[1::-1])
        smaller = np.maximum(np.round(full * scale.max()), 1).astype(int)
        image, scale = cv2.resize(image, smaller.tolist(), interpolation=cv2.INTER_AREA), scale * full / smaller
    matrix = np.column_stack([np.diag(scale), shift + (scale - 1) / 2])
    return cv2.warpAffine(image, matrix, size.tolist(), flags=cv2.INTER_CUBIC, borderValue=PADDING)


def whole_view(image: np.ndarray, side: int) -> tuple[np.ndarray, float]:
    """The image with its longer side at `side`, padded to whole patches, and the scale."""
    scale = side / max(image.shape[:2])
    size = _whole_patches(np.array(image.shape[1::-1]) * scale)
    return _resampled(image, np.full(2, scale), np.zeros(2), size), scale


def zoomed_view(
    image: np.ndarray, boxes: Boxes, side: int, zoom: float, rng: np.random.Generator
) -> tuple[np.ndarray, Boxes]:
    """No larger than the whole view. Zoomed in, it shows one of the objects."""
    full, scale = np.array(image.shape[1::-1]), zoom * side / max(image.shape[:2])
    size = _whole_patches(full * scale / max(zoom, 1))
    centre = boxes.xyxy[rng.integers(len(boxes))].reshape(2, 2).mean(axis=0) if boxes else full / 2
    slack = size - full * scale
    shift = np.clip(size * rng.uniform(0.15, 0.85, 2) - centre * scale, np.minimum(slack, 0), np.maximum(slack, 0))
    moved = boxes.moved(boxes.xyxy * scale + np.tile(shift, 2)).clipped(*size)
    return _resampled(image, np.full(2, scale), shift, size), moved[moved.visible > MIN_VISIBLE]


def crop_window(xyxy: np.ndarray) -> np.ndarray:
    """A box with context around it, and a little nearer to a square."""
    centre, size = (xyxy[:2] + xyxy[2:]) / 2, xyxy[2:] - xyxy[:2]
    size = np.maximum(CROP_CONTEXT * size**0.7 * np.sqrt(size.prod()) ** 0.3, MIN_CROP_PIXELS)
    return np.concatenate([centre - size / 2, centre + size / 2])


def crop(image: np.ndarray, window: np.ndarray) -> np.ndarray:
    limits = np.array(image.shape[1::-1])
    start = np.clip(np.floor(window[:2]) - 2, 0, limits - 1).astype(int)
    end = np.clip(np.ceil(window[2:]) + 2, start + 1, limits).astype(int)
    size = np.full(2, CROP_PATCHES * PATCH)
    scale = size / (window[2:] - window[:2])
    return _resampled(image[start[1] : end[1], start[0] : end[0]], scale, (start - window[:2]) * scale, size)


def within(window: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """Corners as shares of the window."""
    start, size = window[:2], window[2:] - window[:2]
    origin, extent = np.tile(start, 2), np.tile(size, 2)
    return (xyxy - origin) / extent
