"""What the values of a YOLO row mean.

Tools put landmarks, an angle, a confidence or a track id after the box, and such a row can pass for a polygon.
So a row is a polygon, or has a confidence, only where the whole dataset bears that out.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from augforge.data.options import DatasetOptions
from augforge.data.problems import Where
from augforge.data.readers.shape_values import bounds_of, keypoints_of
from augforge.data.readers.values import degrees
from augforge.data.records import Annotation
from augforge.data.tree import BadFile
from augforge.geometry.keypoints import Skeleton

MAX_RELATIVE = 1.5  # beyond this a value is not a box over the edge, but pixels
SLACK = 0.02  # of the image's side: labels often run a little over the edge
MOST = 0.8  # of the rows
QUESTION = (
    "Say what they are under `data:`. `yolo_rows: box` keeps the first four and drops what follows, such as "
    "landmarks, a confidence or a track id; `rotation: degrees` or `radians` reads the fifth as an angle; "
    "`yolo_rows: polygon` reads them as points."
)


@dataclass(slots=True)
class Row:
    index: float  # of the class
    values: tuple[float, ...]
    where: Where


@dataclass(frozen=True)
class Stated:
    """What data.yaml says of the rows."""

    task: str = ""
    skeleton: Skeleton | None = None
    keypoint_values: int = 3  # for each keypoint


def doubtful(rows: Sequence[Row], options: DatasetOptions, stated: Stated) -> list[Row]:
    """The rows whose values past the fourth have no certain meaning."""
    if options.yolo_rows or options.rotation or stated.skeleton:
        return []
    rows = [row for row in rows if _are_fractions(row.values[:4])]  # the others are faults in any case
    boxes = [row for row in rows if len(row.values) <= 5]
    polygons = [row for row in rows if len(row.values) > 5]
    found = [*_not_confidences(boxes), *_not_confidences(polygons)]
    scored = [row for row in boxes if len(row.values) == 5]
    # With the confidence first, the four values that follow the class seldom fit the image.
    if sum(_overshoot(row.values) <= 2.5 * SLACK for row in scored) < MOST * len(scored):
        found += scored
    certain = stated.task in ("segment", "obb") or _are_polygons(polygons)
    found += [row for row in polygons if not _are_fractions(row.values)] if certain else polygons
    return found


def are_oriented(polygons: Sequence[np.ndarray], options: DatasetOptions, stated: Stated) -> bool:
    """Whether a dataset's polygons are oriented boxes. Some tools cut those at the image's edge."""
    if (task := options.task or stated.task) == "segment" or any(len(points) != 4 for points in polygons):
        return False
    return task == "obb" or sum(map(_is_parallelogram, polygons)) >= MOST * len(polygons)


def parse(row: Row, name: str, options: DatasetOptions, stated: Stated, left: Counter[str]) -> Annotation:
    """Its box is a centre and a size. `left` counts what is not kept."""
    values, rotation, keypoints, polygon = row.values, 0.0, None, None
    if len(values) > 4 and options.rotation in ("degrees", "radians") and not options.yolo_rows:
        values, rotation = values[:4], degrees(values[4], options.rotation)
    elif len(values) > 4 and (options.yolo_rows == "box" or (options.rotation and not options.yolo_rows)):
        left["values after the box"] += 1
        values = values[:4]
    elif len(values) > 4 and stated.skeleton and not options.yolo_rows:
        count = len(stated.skeleton.names) * stated.keypoint_values
        if len(values) - 4 - count not in (0, 1):
            raise BadFile(
                f"the row has {len(values) - 4} values after its box, but `kpt_shape` in data.yaml calls for "
                f"{count}. Correct one of them, or set `yolo_rows: box` under `data:` to keep only the boxes."
            )
        keypoints = keypoints_of(values[4 : 4 + count], stated.skeleton, stated.keypoint_values)
        values = values[:4] + values[4 + count :]
    if len(values) % 2:
        left["confidences"] += 1
        values = values[:-1]
    if (largest := max(max(values), -min(values))) > MAX_RELATIVE:
        raise BadFile(f"{largest:g} looks like pixels. YOLO values are fractions of the image, from 0 to 1.")
    if len(values) > 4:
        x1, y1, x2, y2 = bounds_of(polygon := [[_points(values)]])
        values = (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1
    return Annotation(name, values, row.where, rotation, polygon=polygon, keypoints=keypoints)


def _are_fractions(values: Sequence[float]) -> bool:
    return 1 - MAX_RELATIVE <= min(values) <= max(values) <= MAX_RELATIVE and not math.isnan(sum(values))


def _points(values: Sequence[float]) -> np.ndarray:
    return np.reshape(values[: len(values) // 2 * 2], (-1, 2))


def _overshoot(values: Sequence[float]) -> float:
    """How far the first four values run over the image's edge, if they are a box."""
    x, y, width, height = values[:4]
    return max(abs(x - 0.5) + abs(width) / 2, abs(y - 0.5) + abs(height) / 2) - 0.5


def _not_confidences(rows: Sequence[Row]) -> Iterator[Row]:
    """A model gives every row of a file a confidence, above 0 and up to 1. One odd value casts doubt on all."""
    files = defaultdict(list)
    for row in rows:
        files[row.where.file].append(row)
    odd = [row for row in rows if len(row.values) % 2]
    wrong = [row for row in odd if not 0 < row.values[-1] <= 1]
    if wrong:
        yield from (*wrong, *odd)
    for within in files.values():
        if len({len(row.values) % 2 for row in within}) > 1:
            yield from (row for row in within if len(row.values) % 2)


def _are_polygons(rows: Sequence[Row]) -> bool:
    """Landmarks come in one number, after a box that lies in the image. Polygons seldom do both."""
    sizes = {len(row.values) // 2 for row in rows}
    if len(sizes) > 2 or not rows:
        return True
    if not all(_are_fractions(row.values) for row in rows):
        return False
    shapes = [_points(row.values) for row in rows]
    if all(map(_is_parallelogram, shapes)):
        return True
    if all(_has_visibility_flags(row.values) for row in rows):
        return False
    # A box's centre, its size and its landmarks make a convex shape only by chance, which is slim in all rows.
    chances = sum(len(points) > 3 and (1 if len(points) == 4 else 4) for points in shapes)
    if chances >= 4 and min(map(_solidity, shapes)) >= (0.99 if len(sizes) == 1 else 0.6):
        return True
    return sum(_could_be_a_box(row.values) for row in rows) < MOST * len(rows)


def _has_visibility_flags(values: Sequence[float]) -> bool:
    return len(values) > 6 and all(flag in (0, 1) for flag in values[6::3])


def _could_be_a_box(values: Sequence[float]) -> bool:
    points = _points(values)
    holds_the_rest = bool((np.abs(points[2:] - points[0]) <= points[1] / 2 + SLACK).all())
    has_track_id = len(values) == 6 and values[-1].is_integer()
    return _overshoot(values) <= (0.15 if holds_the_rest or has_track_id else SLACK)


def _is_parallelogram(points: np.ndarray) -> bool:
    """An oriented box is one, however the image was stretched."""
    if len(points) != 4 or not _solidity(points):
        return False
    return bool(np.abs(points[0] + points[2] - points[1] - points[3]).max() <= 0.02 * np.ptp(points, axis=0).max())


def _solidity(points: np.ndarray) -> float:
    """The share of its convex hull that a polygon fills."""
    contour = points.astype(np.float32)
    hull = cv2.contourArea(cv2.convexHull(contour))
    return float(cv2.contourArea(contour) / hull) if hull > 1e-7 else 0.0
