"""The ways that four numbers can mean a box, and how to tell which one a dataset uses."""

import math
from collections.abc import Sequence
from typing import get_args

import numpy as np

from augforge.data.options import BoxFormat
from augforge.errors import UserError

SLACK = 0.02  # of the image's side: labels often run a little over the edge


def to_corners(values: Sequence[float], box_format: str, width: float, height: float) -> tuple[float, ...]:
    """Pixel x1, y1, x2, y2. It works on whole columns of values too."""
    a, b, c, d = values
    layout, _, relative = box_format.partition("_")
    if layout == "xywh":
        c, d = a + c, b + d
    elif layout == "cxcywh":
        a, b, c, d = a - c / 2, b - d / 2, a + c / 2, b + d / 2
    elif layout == "yxyx":
        a, b, c, d = b, a, d, c
    return (a * width, b * height, c * width, d * height) if relative else (a, b, c, d)


def around_rotated(corners: Sequence[float], degrees: float) -> tuple[float, ...]:
    """The upright box that holds this one once it is rotated about its centre."""
    x1, y1, x2, y2 = corners
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    width, height = abs(x2 - x1), abs(y2 - y1)
    across, down = round(width * cos + height * sin, 9), round(width * sin + height * cos, 9)
    return to_corners(((x1 + x2) / 2, (y1 + y2) / 2, across, down), "cxcywh", 1, 1)


def establish(values: np.ndarray, sizes: np.ndarray, layouts: str | None, name: str) -> str:
    """The one format in which (N, 4) boxes fit their (N, 2) images. Anything less certain is an error."""
    relative = bool(np.abs(values).max() <= 1 + 5 * SLACK)
    # yxyx in pixels is so rare that it is never assumed, nor allowed to cast doubt on xyxy.
    formats = [each for each in get_args(BoxFormat) if each.endswith("relative") == relative and each != "yxyx"]
    formats = [each for each in formats if not layouts or each.partition("_")[0] in layouts.split()]
    if len(formats) == 1:
        return str(formats[0])
    misfits = {}
    for each in formats:
        corners = np.stack(to_corners(list(values.T), each, *sizes.T), axis=1) / np.tile(sizes, 2)
        outside = (corners < -SLACK).any(axis=1) | (corners > 1 + SLACK).any(axis=1)
        misfits[each] = (outside | (corners[:, 2:] < corners[:, :2]).any(axis=1)).mean()
    possible = [each for each in formats if misfits[each] < 0.1]
    if len(possible) == 1 and misfits[possible[0]] <= 0.01:
        return str(possible[0])
    found = f"they could be {' or '.join(possible)}" if len(possible) > 1 else "no format fits them all"
    raise UserError(
        f"{name}: the format of its boxes cannot be established: {found}. The first is {values[0].tolist()}. "
        f"Set `box_format` under `data:` to one of: {', '.join(get_args(BoxFormat))}."
    )
