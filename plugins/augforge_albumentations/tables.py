"""Colour changes as lookup tables of shape (1, 256, 3), in RGB or in HSV."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from albucore import sz_lut

from augforge_albumentations.library import A

LEVELS = np.arange(256.0)
IDENTITY = np.repeat(np.arange(256, dtype=np.uint8), 3).reshape(1, 256, 3)
STRIP_PIXELS = 200_000  # a strip stays in the processor's cache from one table to the next


@dataclass(frozen=True, slots=True)
class Table:
    values: np.ndarray
    in_hsv: bool = False


def is_table(transform: Any) -> bool:
    """Whether each channel's new value depends only on its old one, and not on the rest of the image."""
    if isinstance(transform, A.RandomBrightnessContrast):
        return bool(transform.brightness_by_max)
    if isinstance(transform, A.AdditiveNoise):  # RGBShift is one
        return bool(transform.spatial_mode == "constant" and transform.noise_params)
    if isinstance(transform, A.MultiplicativeNoise):
        return not transform.elementwise
    return isinstance(
        transform, A.RandomGamma | A.RandomToneCurve | A.Solarize | A.Posterize | A.InvertImg | A.PlanckianJitter
    )


def hsv_table(hue: float, saturation: float = 0, value: float = 0) -> Table:
    """The three shifts, rounded as the library rounds them. Grey stays grey."""
    values = np.empty((1, 256, 3), np.uint8)
    values[0, :, 0] = (LEVELS + hue) % 180
    shifted = LEVELS[:, None] + (int(saturation), int(value))
    values[0, :, 1:] = np.minimum(np.maximum(shifted, 0), 255)
    values[0, 0, 1] = 0
    return Table(values, in_hsv=True)


def recoloured(image: np.ndarray, tables: Sequence[Table], spare: np.ndarray) -> np.ndarray:
    """In place, unless that would change `spare`."""
    if not (image.flags.writeable and image.flags.c_contiguous) or np.may_share_memory(image, spare):
        image = image.copy()
    rows = max(1, STRIP_PIXELS // image.shape[1])
    for top in range(0, len(image), rows):
        strip = image[top : top + rows]
        for table in tables:
            if table.in_hsv:
                cv2.cvtColor(_look_up(cv2.cvtColor(strip, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB, strip)
            else:
                _look_up(strip, table)
    return image


def _look_up(image: np.ndarray, table: Table) -> np.ndarray:
    """In place. The library's lookup takes one table, and is so much faster than OpenCV's that splitting pays."""
    channels = np.ascontiguousarray(table.values[0].T)
    if channels[0].tobytes() == channels[1].tobytes() == channels[2].tobytes():
        return np.asarray(sz_lut(image, channels[0]))
    return np.asarray(cv2.merge(list(map(sz_lut, cv2.split(image), channels, strict=True)), image))
