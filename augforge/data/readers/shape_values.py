"""Polygons, masks and keypoints as JSON and tables hold them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from augforge.data.problems import Problems, Where
from augforge.data.records import Keypoints, Parts
from augforge.data.tree import BadFile
from augforge.geometry.keypoints import UNLABELLED, VISIBLE, Skeleton
from augforge.images import MAX_PIXELS


@contextmanager
def or_only_its_box(problems: Problems, where: Where) -> Iterator[None]:
    """For a shape that comes with a box of its own, which is a sound label without it."""
    try:
        yield
    except BadFile as error:
        problems.warn("bad_shape", where, f"{str(error).removesuffix('.')}; only the box is kept.")


def points_of(values: Any) -> np.ndarray:
    """(N, 2), from pairs or from x and y in turn."""
    try:
        points = np.array(values, float)
        if points.ndim == 1 or points.shape[1:] == (2,):
            return points.reshape(-1, 2)
    except TypeError, ValueError, OverflowError:
        pass
    raise BadFile(f"expected pairs of x and y, not {str(values)[:40]}.")


def bounds_of(parts: Parts) -> tuple[float, ...]:
    """xyxy."""
    if not (outlines := [part[0] for part in parts if len(part[0])]):
        raise BadFile("the shape is empty.")
    points = np.concatenate(outlines)
    return *points.min(axis=0).tolist(), *points.max(axis=0).tolist()


def parts_of(value: Any) -> Parts:
    """COCO's RLE or list of outlines, one outline alone, or a list of parts that are each an outline and its holes."""
    if isinstance(value, dict):
        return _rle_parts(value)
    if not isinstance(value, list):
        raise BadFile(f"expected a polygon, not {str(value)[:40]}.")
    if _is_ring(value):
        return [[points_of(value)]]
    return [[points_of(part)] if _is_ring(part) else list(map(points_of, part)) for part in value]


def _is_ring(value: Any) -> bool:
    """Anything but a list of rings, of which each has more than one point."""
    if not isinstance(value, list) or not value or not isinstance(value[0], list):
        return True
    return all(isinstance(each, list) and len(each) == 2 and not isinstance(each[0], list) for each in value)


def checked_size(width: Any, height: Any) -> tuple[int, int]:
    """Of a mask, before it is decoded."""
    if not (width > 0 and height > 0 and width * height <= MAX_PIXELS):
        raise BadFile(f"the mask is {width:g}x{height:g}, and must have from 1 to {MAX_PIXELS:,} pixels.")
    return int(width), int(height)


def mask_parts(mask: np.ndarray, left: float = 0, top: float = 0) -> Parts:
    from augforge.geometry.masks import trace

    if not (parts := trace(mask, left, top)):
        raise BadFile("the mask is empty.")
    return parts


def _rle_parts(rle: dict[str, Any]) -> Parts:
    from pycocotools import mask as rles

    try:
        width, height = checked_size(*rle["size"][::-1])
        rle = {"size": [height, width], "counts": rle["counts"]}
        if isinstance(rle["counts"], list):
            rle = rles.frPyObjects(rle, height, width)
        mask = rles.decode(rle)
        if np.count_nonzero(mask) != rles.area(rle):
            raise ValueError
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise BadFile("the mask is not valid RLE, with `counts` that fill its `size`.") from error
    # It is stored column by column, so its transpose needs no copy.
    return [[ring[:, ::-1] for ring in part] for part in mask_parts(mask.T)]


def keypoints_of(values: Any, skeleton: Skeleton | None, width: int = 3) -> Keypoints:
    """From rows of x, y and perhaps a visibility, or from `width` such values in turn."""
    try:
        rows = np.array(values, float)
        rows = rows if rows.ndim == 2 and rows.shape[1] in (2, 3) else rows.reshape(-1, width)
    except (TypeError, ValueError, OverflowError) as error:
        raise BadFile("keypoints must each have an x, a y and a visibility.") from error
    names = (skeleton or Skeleton.numbered(len(rows))).names
    if len(names) != len(rows):
        raise BadFile(f"there are {len(rows)} keypoints, and {len(names)} names for them.")
    if rows.shape[1] == 2:  # tools write a missing one as 0 0, or as negative numbers
        rows = np.column_stack([rows, np.where((rows >= 0).all(axis=1) & rows.any(axis=1), VISIBLE, UNLABELLED)])
    return dict(zip(names, map(tuple, rows.tolist()), strict=True))
