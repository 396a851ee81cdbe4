"""The lines and points by which the preview and the report draw an object's shapes."""

from dataclasses import dataclass, field

import numpy as np

from augforge.boxes import Boxes
from augforge.geometry.keypoints import UNLABELLED, VISIBLE


@dataclass
class Outlines:
    """`rings` are closed, and stand in for the object's box. A point is its number, x, y, and if it is visible."""

    rings: list[np.ndarray] = field(default_factory=list)
    edges: list[np.ndarray] = field(default_factory=list)
    points: list[tuple[int, float, float, bool]] = field(default_factory=list)


def outlines_of(boxes: Boxes, scale: float = 1) -> list[Outlines]:
    found = [Outlines() for _ in range(len(boxes))]
    if boxes.polygons is not None:
        from augforge.geometry.polygons import to_parts

        for each, polygon in zip(found, boxes.polygons, strict=True):
            rings = (ring for part in (to_parts(polygon) if polygon else ()) for ring in part)
            each.rings = [np.vstack([ring, ring[:1]]) * scale for ring in rings]
    if boxes.keypoints is not None and boxes.skeleton:
        for each, table in zip(found, boxes.keypoints * (scale, scale, 1), strict=True):
            labelled = table[:, 2] > UNLABELLED
            each.edges = [table[list(edge), :2] for edge in boxes.skeleton.edges if labelled[list(edge)].all()]
            each.points = [
                (at, x, y, flag == VISIBLE) for at, (x, y, flag) in enumerate(table.tolist()) if labelled[at]
            ]
    return found
