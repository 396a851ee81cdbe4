"""Take objects that have polygons or keypoints through a move, and recompute their boxes from those."""

from operator import is_not

import numpy as np

from augforge.geometry.keypoints import UNLABELLED, Skeleton, swapped
from augforge.geometry.move import Move


def follow_polygons(
    move: Move, xyxy: np.ndarray, polygons: np.ndarray, oriented: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The new boxes and polygons, and the share of each object that is left."""
    import shapely

    from augforge.geometry.oriented import around, corners_of, in_view

    has = ~shapely.is_missing(polygons)
    before, xyxy, share = polygons.copy(), xyxy.copy(), np.ones(len(xyxy))
    if (oriented := oriented & has).any():
        before[oriented] = in_view(polygons[oriented], xyxy[oriented])
        has &= ~shapely.is_empty(before)
    if not has.all():
        xyxy[~has], share[~has] = move.boxes(xyxy[~has])
    after = np.full(len(xyxy), None)
    after[has], share[has] = move.polygons(before[has])
    changed = has & (share > 0) & np.fromiter(map(is_not, before, after, strict=True), bool)
    xyxy[changed] = shapely.bounds(after[changed])
    if (refit := oriented & changed).any():
        after[refit] = around(after[refit], move.corners(corners_of(polygons[refit])))
    return xyxy, np.where(has & ~changed, polygons, after), share


def follow_keypoints(
    move: Move, before: np.ndarray, after: np.ndarray, keypoints: np.ndarray, skeleton: Skeleton
) -> tuple[np.ndarray, np.ndarray]:
    """The new boxes and keypoints, given the boxes before and after the move.

    A rotated box holds only the old one's ellipse, so it grows to keep the keypoints that were in the old one.
    """
    moved, points = move.keypoints(keypoints), keypoints[..., :2]
    held = ((points >= before[:, None, :2]) & (points <= before[:, None, 2:])).all(axis=2, keepdims=True)
    held &= (moved[..., 2:] > UNLABELLED) & (moved[..., :2] != points).any(axis=2, keepdims=True)
    starts = np.minimum(after[:, :2], np.where(held, moved[..., :2], np.inf).min(axis=1))
    ends = np.maximum(after[:, 2:], np.where(held, moved[..., :2], -np.inf).max(axis=1))
    return np.hstack([starts, ends]), swapped(moved, skeleton) if move.mirrors else moved
