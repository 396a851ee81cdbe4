"""Oriented boxes: polygons of four corners.

A rectangle cannot follow a slanting cut, so its corners may lie outside the image. What shows of it is the part
within its upright box.
"""

import numpy as np
import shapely

from augforge.geometry.polygons import within

ROUNDING_PX = 0.01


def corners_of(rectangles: np.ndarray) -> np.ndarray:
    """(N, 4, 2)."""
    return np.asarray(shapely.get_coordinates(rectangles).reshape(-1, 5, 2)[:, :4])


def in_view(rectangles: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    return within(rectangles, xyxy, ROUNDING_PX)[0]


def around(polygons: np.ndarray, guides: np.ndarray) -> np.ndarray:
    """The rectangle round each polygon that lies along the longer sides of its (4, 2) guide, in its corners' order."""
    first, second = guides[:, [1, 2]] - guides[:, [0, 3]], guides[:, [3, 2]] - guides[:, [0, 1]]
    sides = np.stack([first, second], axis=1).sum(axis=2)
    lengths = np.linalg.norm(sides, axis=2)
    first_is_longer = (lengths[:, 0] >= lengths[:, 1])[:, None]
    along = np.where(first_is_longer, sides[:, 0], sides[:, 1]) / lengths.max(axis=1, keepdims=True)
    across = along[:, ::-1] * (-1, 1)
    across *= np.where((across * np.where(first_is_longer, sides[:, 1], sides[:, 0])).sum(axis=1) < 0, -1, 1)[:, None]
    axes = np.where(first_is_longer[..., None], np.stack([along, across], axis=1), np.stack([across, along], axis=1))
    points, owners = shapely.get_coordinates(polygons, return_index=True)
    projected = np.einsum("nij,nj->ni", axes[owners], points)
    starts = np.searchsorted(owners, np.arange(len(polygons)))
    low, high = np.minimum.reduceat(projected, starts)[:, None], np.maximum.reduceat(projected, starts)[:, None]
    return np.asarray(shapely.polygons((low + (high - low) * [[0, 0], [1, 0], [1, 1], [0, 1]]) @ axes))
