"""Between masks and polygons."""

from typing import Any

import cv2
import numpy as np

SMOOTHING_PX = 0.4  # how far a traced outline may move to lose a point


def trace(mask: np.ndarray, left: float = 0, top: float = 0) -> list[list[np.ndarray]]:
    """Each part's exact outline and then its holes, for a boolean mask whose corner is at this place."""
    solid = np.ascontiguousarray(mask, bool).view(np.uint8)
    x, y, width, height = cv2.boundingRect(solid)
    if not width:
        return []
    # OpenCV's contours join pixel centres. At twice the size, each of those stands for a corner of a pixel.
    doubled = solid[y : y + height, x : x + width].repeat(2, axis=0).repeat(2, axis=1)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    parts: dict[int, list[np.ndarray]] = {}
    for index, parent in sorted(enumerate(hierarchy[0, :, 3].tolist()), key=lambda each: each[1]):
        ring = (contours[index][:, 0] + 1) // 2
        ring = ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)]
        parts.setdefault(index if parent < 0 else parent, []).append(ring + np.array([left + x, top + y], float))
    return list(parts.values())


def polygon_of(mask: np.ndarray, left: float = 0, top: float = 0, smooth: bool = True) -> Any:
    """A valid Shapely polygon of a boolean mask, or None if that is empty."""
    from augforge.geometry.polygons import from_parts, repaired

    if not (parts := trace(mask, left, top)):
        return None
    if smooth:
        parts = [[_without_stairs(ring) for ring in part] for part in parts]
    return repaired(np.array([from_parts(parts)]))[0]


def _without_stairs(ring: np.ndarray) -> np.ndarray:
    """The true edge of a stair runs through the middle of its steps. Corners between longer sides are kept."""
    sides = np.roll(ring, -1, axis=0) - ring
    is_long = np.abs(sides).sum(axis=1) > 1
    points = np.stack([ring, ring + sides / 2], axis=1)
    kept = points[np.column_stack([is_long & np.roll(is_long, 1), np.ones(len(ring), bool)])]
    simple = cv2.approxPolyDP(kept.astype(np.float32), SMOOTHING_PX, True)[:, 0]
    return simple.astype(float) if len(simple) > 3 else kept


def mask_of(polygon: Any, width: int, height: int) -> np.ndarray:
    """The pixels whose centres lie in the polygon, as a boolean (H, W) mask."""
    mask = np.zeros((height, width), bool)
    left, top = np.clip(np.floor(polygon.bounds[:2]), 0, (width, height)).astype(int)
    right, bottom = np.clip(np.ceil(polygon.bounds[2:]), 0, (width, height)).astype(int)
    mask[top:bottom, left:right] = holds(polygon, np.arange(left, right) + 0.5, np.arange(top, bottom)[:, None] + 0.5)
    return mask


def holds(polygon: Any, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which points lie in the polygon. Its parts may overlap, so each is asked in turn."""
    import shapely

    inside = np.zeros(np.broadcast_shapes(x.shape, y.shape), bool)
    for part in shapely.get_parts(polygon):
        inside |= shapely.intersects_xy(part, x, y)
    return inside
