"""Divide a large frame's objects and detections into parts that can be matched on their own.

pycocotools compares every detection with every object, in Python. The parts give the same matches in linear time.
"""

import numpy as np

from augforge.boxes import Boxes
from augforge.data.duplicates import Groups
from augforge.geometry.windows import area, iou, pairs, shared

LEAST_IOU = 0.49  # just under COCO's lowest threshold
CLUSTERS_A_PART = 8


def match_parts(truth: Boxes, found: Boxes) -> list[tuple[Boxes, Boxes]]:
    """No detection could match an object of another part. The last part has those that could match none."""
    objects, detections = pairs(truth.xyxy, found.xyxy)
    own, other = truth.xyxy[objects], found.xyxy[detections]
    in_crowd = truth.column("crowd")[objects] & (area(shared(own, other)) >= LEAST_IOU * area(other))
    near = in_crowd | (iou(own, other) >= LEAST_IOU)
    groups = Groups(len(truth) + len(found))
    groups.join(objects[near], len(truth) + detections[near])
    # A group is named by its first member, which is an object if it has one.
    part = np.minimum(groups.roots(), len(truth) + CLUSTERS_A_PART) // CLUSTERS_A_PART
    order = np.argsort(part, kind="stable")
    return [
        (truth[each[each < len(truth)]], found[each[each >= len(truth)] - len(truth)])
        for each in np.split(order, np.flatnonzero(np.diff(part[order])) + 1)
    ]
