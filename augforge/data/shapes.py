"""Validate the polygons, oriented boxes and keypoints that a reader found, and add them to an image's boxes."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augforge.boxes import Boxes
from augforge.data.box_formats import to_corners
from augforge.data.orientation import Corners, Size
from augforge.data.problems import Problems
from augforge.data.records import Annotation, Entry, Reading
from augforge.geometry.keypoints import OCCLUDED, UNLABELLED, VISIBLE, placed, swapped

ROUNDING_PX = 1.0  # an overshoot this small is clipped without a remark
MAX_FRACTION = 1.5
MIN_IN_BOX = 0.5  # of a polygon's own box, within the box that is stated beside it
SAME_IOU = 0.9
MIN_ROTATED = 0.1  # of the boxes. With fewer, a rotation is more likely a slip of the mouse than the dataset's task


class Frame(NamedTuple):
    """The picture that an image's annotations were drawn on."""

    box_format: str
    size: Size
    to_upright: Callable[[np.ndarray], np.ndarray]  # for points in its pixels
    mirrored: bool

    def place(self, points: np.ndarray) -> np.ndarray:
        are_fractions = self.box_format.endswith("relative") and np.abs(points).max(initial=0) <= MAX_FRACTION
        return self.to_upright(points * self.size if are_fractions else points)


def rectangle(xyxy: Sequence[float], degrees: float = 0) -> np.ndarray:
    """A box's (4, 2) corners, rotated clockwise about its centre."""
    x1, y1, x2, y2 = xyxy
    corners, centre = np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]], float), ((x1 + x2) / 2, (y1 + y2) / 2)
    return rotated(corners, degrees, centre) if degrees else corners


def rotated(points: np.ndarray, degrees: float, centre: Sequence[float]) -> np.ndarray:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.asarray((points - centre) @ [[cos, sin], [-sin, cos]] + centre)


class ShapeValidator:
    def __init__(self, reading: Reading, problems: Problems) -> None:
        self.reading, self.problems = reading, problems
        annotations = [each for entry in reading.entries for each in entry.annotations or ()]
        oriented = sum(each.oriented for each in annotations)
        mostly_boxes = oriented < MIN_ROTATED * sum(each.oriented or not each.polygon for each in annotations)
        # Among oriented boxes, an upright one has an angle of 0, and must rotate as they do.
        self.boxes_become = reading.task or ("obb" if oriented and not mostly_boxes else None)
        self.wanted = reading.task != "detect" and (
            self.boxes_become in ("obb", "segment") or any(each.has_shape for each in annotations)
        )

    def are_alike(self, first: Annotation, second: Annotation) -> bool:
        """Whether two annotations with one box are one object, and not two that cross."""
        if not self.wanted or first.shape_key() == second.shape_key():
            return True
        if not (first.polygon and second.polygon) or first.keypoints != second.keypoints:
            return False
        from augforge.geometry.polygons import from_parts, repaired

        try:
            one, other = repaired(np.array([from_parts(first.polygon), from_parts(second.polygon)]))
        except ValueError:  # reported when it is validated
            return False
        return bool(one.intersection(other).area >= SAME_IOU * one.union(other).area)

    def widened(self, entry: Entry, annotation: Annotation, corners: Corners) -> Corners:
        """The box of a point or a line."""
        if not (size := self.reading.point_size):
            message = (
                f'"{annotation.name}" is marked by a point or a line, which has no box. Under `data:`, give those a '
                f'width in pixels with `point_size`, or drop the class with `classes: {{"{annotation.name}": null}}`.'
            )
            entry.fail(self.problems, "no_box", annotation.where, message)
        return tuple(np.add(corners, np.array([-1, -1, 1, 1]) * (size or 1) / 2).tolist())

    def add(self, boxes: Boxes, annotations: Sequence[Annotation], entry: Entry, frame: Frame, size: Size) -> Boxes:
        # In a run, a box without a shape has lost it, and does not stand for one.
        become = None if entry.provenance else self.boxes_become
        pairs = list(zip(annotations, boxes.xyxy, strict=True))
        polygons, oriented = zip(*(self._polygon(*pair, frame, size, become) for pair in pairs), strict=True)
        if any(polygons):
            boxes = boxes.replace(polygons=polygons, oriented=oriented if any(oriented) else None)
        if (skeleton := self.reading.skeleton) and any(each.keypoints is not None for each in annotations):
            keypoints = np.stack([self._keypoints(each, skeleton.names, frame, size) for each in annotations])
            boxes = boxes.replace(
                keypoints=swapped(keypoints, skeleton) if frame.mirrored else keypoints, skeleton=skeleton
            )
        return boxes

    def _polygon(
        self, annotation: Annotation, box: np.ndarray, frame: Frame, size: Size, become: str | None
    ) -> tuple[Any, bool]:
        """The polygon or None, and whether it is an oriented box."""
        is_oriented = annotation.oriented
        if annotation.polygon:
            parts = [[frame.place(ring) for ring in part] for part in annotation.polygon]
        elif annotation.line is not None and len(annotation.line) > 1:
            import shapely

            stroke = shapely.LineString(frame.place(annotation.line)).buffer((self.reading.point_size or 1) / 2)
            return stroke.intersection(shapely.box(0, 0, *size)) or None, False
        elif annotation.crowd or not (is_oriented or become in ("obb", "segment")):
            return None, False
        else:
            corners = rectangle(to_corners(annotation.values, frame.box_format, *frame.size), annotation.rotation)
            parts = [[frame.to_upright(corners) if annotation.line is None else rectangle(box.tolist())]]
            is_oriented |= become == "obb"
        is_oriented &= become != "segment"
        try:
            return _checked_polygon(parts, box, size, is_oriented), is_oriented
        except ValueError as error:
            self.problems.warn("bad_shape", annotation.where, f"the polygon {error}; only its box is kept.")
            return None, False

    def _keypoints(self, annotation: Annotation, names: Sequence[str], frame: Frame, size: Size) -> np.ndarray:
        if annotation.keypoints is None:
            return np.full((len(names), 3), np.nan)
        rows = np.array([annotation.keypoints.get(name, (0, 0, UNLABELLED)) for name in names], float)
        rows[~np.isfinite(rows).all(axis=1)] = 0
        # Any other flag is a model's confidence.
        rows[:, 2] = np.where(np.isin(rows[:, 2], (OCCLUDED, VISIBLE)), rows[:, 2], VISIBLE * (rows[:, 2] >= 0.5))
        points = frame.place(rows[:, :2] * (rows[:, 2:] > UNLABELLED))
        inside = points.clip(0, size)
        result = placed(rows, np.where(np.abs(points - inside) <= ROUNDING_PX, inside, points), *size)
        if (result[:, 2] != rows[:, 2]).any():
            message = "a keypoint is outside the image; marked as not labelled."
            self.problems.warn("keypoint_outside", annotation.where, message)
        return result


def _checked_polygon(parts: list[list[np.ndarray]], box: np.ndarray, size: Size, is_oriented: bool) -> Any:
    """Raises ValueError with what is wrong with it."""
    from augforge.geometry.polygons import from_parts, repaired, within

    if not (parts := [[ring for ring in part if len(ring) > 2] for part in parts if len(part[0]) > 2]):
        raise ValueError("has fewer than three points")
    points = np.concatenate([ring for part in parts for ring in part])
    if not np.isfinite(points).all():
        raise ValueError("has a value that is not a finite number")
    if is_oriented and len(points) != 4:
        raise ValueError("is an oriented box, but does not have four corners")
    low, high = points.min(axis=0), points.max(axis=0)
    over = 0 if is_oriented else max(*-low, *high - size)
    polygon = from_parts(
        [[ring.clip(0, size) for ring in part] for part in parts] if 0 < over <= ROUNDING_PX else parts
    )
    if over > ROUNDING_PX:
        polygon = within(np.array([polygon]), (0, 0, *size))[0][0]
    if polygon.area < 1e-6 and repaired(np.array([polygon]))[0].area < 1e-6:  # a bow tie's halves cancel
        raise ValueError("has no area in the image")
    low, high = low.clip(0, size), high.clip(0, size)
    common = np.minimum(high, box[2:] + ROUNDING_PX) - np.maximum(low, box[:2] - ROUNDING_PX)
    if common.clip(0).prod() < MIN_IN_BOX * (high - low).prod():
        raise ValueError("lies mostly outside its box")
    return polygon
