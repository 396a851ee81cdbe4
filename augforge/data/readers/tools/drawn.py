"""The shapes that tools draw, as annotations whose boxes are xyxy."""

from collections.abc import Sequence

import numpy as np

from augforge.data.problems import Where
from augforge.data.readers.shape_values import bounds_of
from augforge.data.records import Annotation, Keypoints, Parts
from augforge.data.shapes import rotated
from augforge.data.tree import BadFile
from augforge.geometry.keypoints import UNLABELLED

_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def named(name: object) -> str:
    if name is None or not str(name).strip():
        raise BadFile("the shape has no label.")
    return str(name).strip()


def counted(points: np.ndarray, count: int, shape: str) -> np.ndarray:
    if len(points) != count:
        raise BadFile(f"{shape} must have {count} points, not {len(points)}.")
    return points


def box(name: str, points: np.ndarray, where: Where) -> Annotation:
    """Round these points."""
    return Annotation(name, bounds_of([[points]]), where)


def polygon(name: str, parts: Parts, where: Where) -> Annotation:
    return Annotation(name, bounds_of(parts), where, polygon=parts)


def oriented(name: str, corners: np.ndarray, where: Where) -> Annotation:
    return Annotation(name, bounds_of([[corners]]), where, polygon=[[counted(corners, 4, "a box")]], oriented=True)


def rectangle(name: str, corners: np.ndarray, where: Where) -> Annotation:
    """From a tool whose boxes can be rotated: an oriented box only if this one is."""
    sides = np.abs(counted(corners, 4, "a rectangle") - np.roll(corners, 1, axis=0))
    return (box if sides.min(axis=1).max() <= 1e-6 * sides.max() else oriented)(name, corners, where)


def ellipse_points(centre: Sequence[float], radii: Sequence[float], degrees: float = 0) -> np.ndarray:
    return rotated(_CIRCLE * radii + centre, degrees, centre)


def line(name: str, points: np.ndarray, where: Where) -> Annotation:
    """Or a single point."""
    return Annotation(name, bounds_of([[points]]), where, line=points)


def skeleton(name: str, keypoints: Keypoints, where: Where) -> Annotation:
    """Keypoints without a box get the one round them, if that has an area."""
    points = np.reshape([(x, y) for x, y, flag in keypoints.values() if flag > UNLABELLED], (-1, 2))
    made = box(name, points, where) if len(points) and np.ptp(points, axis=0).all() else line(name, points, where)
    made.keypoints = keypoints
    return made
