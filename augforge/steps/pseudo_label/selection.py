"""Which of a teacher's detections become boxes."""

from dataclasses import dataclass

import numpy as np

from augforge.plugin import Boxes, Matches

DUPLICATE_IOU = 0.5
PART_OVERLAP = 0.8  # intersection over the smaller area, for two boxes of one class
BOXED_SHARE = 0.3  # of a detection. With less than this inside any one box, it is another object
FALLBACK_THRESHOLD = 0.5
PRIOR_OBJECTS = 30  # a class with this many labelled objects is halfway from the pooled threshold to its own
UNSURE_MARGIN = 0.35  # as a share of the threshold


def _intersections(xyxy: np.ndarray, box: np.ndarray) -> np.ndarray:
    starts, ends = np.maximum(xyxy[:, :2], box[:2]), np.minimum(xyxy[:, 2:], box[2:])
    sides = ends - starts
    return np.asarray(np.maximum(sides, 0).prod(axis=1))


def count_unboxed(found: Boxes, boxes: Boxes) -> int:
    shared = np.array([_intersections(boxes.xyxy, each).max(initial=0) for each in found.xyxy])
    return int((shared < BOXED_SHARE * found.sizes.prod(axis=1)).sum())


def one_for_each_object(found: Boxes) -> Boxes:
    """Without the duplicates, parts and rival classes of more confident boxes. `found` is sorted by score."""
    found = found[(found.sizes > 0).all(axis=1)]
    xyxy, areas = found.xyxy, found.sizes.prod(axis=1)
    kept: list[int] = []
    for index, box in enumerate(xyxy):
        shared = _intersections(xyxy[kept], box)
        duplicate = shared > DUPLICATE_IOU * (areas[kept] + areas[index] - shared)
        nested = shared > PART_OVERLAP * np.minimum(areas[kept], areas[index])
        if not (duplicate | nested & (found.labels[kept] == found.labels[index])).any():
            kept.append(index)
    return found[kept]


def review_priority(found: Boxes, thresholds: np.ndarray, labelled_objects: np.ndarray) -> float:
    """How much a person's look would teach: each detection counts by its nearness to the threshold and its rarity."""
    margins = found.column("scores") / thresholds[found.labels] - 1
    rarity = np.sqrt(labelled_objects.mean() / labelled_objects.clip(min=1))
    return float(np.sqrt((np.exp(-((margins / UNSURE_MARGIN) ** 2)) * rarity[found.labels]).sum()))


@dataclass(frozen=True)
class OperatingPoint:
    """One class's threshold, and the counts that it gives at IoU 0.5."""

    threshold: float
    objects: int
    boxes: int
    hits: int


def operating_points(matches: Matches, class_count: int) -> list[OperatingPoint]:
    """For each class, the threshold of the best F1, shrunk towards that of all classes together."""
    pooled, points = matches.best_threshold() or FALLBACK_THRESHOLD, []
    for label in range(class_count):
        own, (scores, hits, objects) = matches.best_threshold(label) or pooled, matches.ranked(label)
        threshold = pooled + (own - pooled) * objects / (objects + PRIOR_OBJECTS)
        chosen = scores >= threshold
        points.append(OperatingPoint(threshold, objects, int(chosen.sum()), int(hits[chosen].sum())))
    return points
