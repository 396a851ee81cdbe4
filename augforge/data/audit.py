"""What `augforge inspect` reports."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from augforge.data.problems import Problems, Where
from augforge.data.records import Record, Source
from augforge.data.tasks import SHAPES, Tasks
from augforge.data.videos import sharing_a_video
from augforge.geometry.windows import BoxIndex, iou

SIZE_BANDS = {"small": 32, "medium": 96, "large": np.inf}  # COCO's, on the square root of the area
MAX_PIXEL_DIFFERENCE = 3  # grey levels between thumbnails; a moved chess piece differs by far more
MIN_IOU = 0.9  # for two boxes to count as the same
NEIGHBOURS = 50  # images, in order of brightness, among which an identical one is looked for
BOXES_AT_ONCE = 256


def audit(source: Source) -> dict[str, Any]:
    clusters = defaultdict(list)
    for split, records in source.splits.items():
        for record in records:
            clusters[record.copies].append((split, record))
    problems = Problems(source.problems)
    duplicates = []
    for cluster in (cluster for cluster in clusters.values() if len(cluster) > 1):
        conflicts = list(_conflicts([record for _, record in cluster]))
        for first, second in conflicts:
            where = Where(f"{source.name}/{second.id}")
            problems.warn("labels_disagree", where, f"the same picture as {first.id}, with different labels.")
        duplicates.append(
            {
                "images": [record.id for _, record in cluster],
                "splits": [split for split, _ in cluster],
                "labels_disagree": bool(conflicts),
            }
        )
    tasks = Tasks(source.records())
    skeleton = source.skeleton
    return {
        "format": source.format,
        "task": tasks.own() if source.has_boxes else None,
        "shapes": {SHAPES[task]: count for task, count in tasks.counts().items()},
        "skeleton": skeleton and asdict(skeleton),
        "classes": source.classes,
        "splits": {split: _describe(records, source.classes) for split, records in source.splits.items()},
        "box_sizes": _box_sizes(source.records()),
        "duplicates": duplicates,
        "leaks": [
            {"split": split, "image": record.id}
            for split, records in source.splits.items()
            for record in records
            if record.leaked
        ],
        "problems": [problem.as_json() for problem in problems],
        "share_a_video_with_train": sharing_a_video(source),
    }


def _describe(records: list[Record], classes: list[str]) -> dict[str, Any]:
    counts: Counter[int] = Counter()
    for record in records:
        counts.update(record.class_counts())
    return {
        "images": len(records),
        "boxes": sum(len(record.boxes.without_crowd()) for record in records if record.boxes),
        "crowd_regions": sum(int(record.boxes.column("crowd").sum()) for record in records if record.boxes),
        "leaked": sum(record.leaked for record in records),
        "backgrounds": sum(record.boxes is not None and not record.boxes for record in records),
        "not_annotated": sum(record.boxes is None and record.label is None for record in records),
        "classes": {name: counts[index] for index, name in enumerate(classes)},
    }


def _box_sizes(records: list[Record]) -> dict[str, Any] | None:
    sides = [np.sqrt(record.boxes.without_crowd().sizes.prod(axis=1)) for record in records if record.boxes]
    if not any(map(len, sides)):
        return None
    side = np.concatenate(sides)
    bands = np.histogram(side, [0, *SIZE_BANDS.values()])[0].tolist()
    spread = np.percentile(side, [0, 50, 100]).round(1).tolist()
    return dict(zip([*SIZE_BANDS, "min_px", "median_px", "max_px"], bands + spread, strict=True))


class _Labels(NamedTuple):
    """An image's labels, with its boxes as fractions of its size."""

    label: int | None
    counts: Counter[int]
    xyxy: np.ndarray | None = None
    classes: np.ndarray = np.empty(0, int)

    @staticmethod
    def of(record: Record) -> _Labels:
        if (boxes := record.boxes) is None:
            return _Labels(record.label, record.class_counts())
        return _Labels(
            record.label, record.class_counts(), boxes.xyxy / ((record.width, record.height) * 2), boxes.labels
        )


def _conflicts(cluster: list[Record]) -> Iterator[tuple[Record, Record]]:
    """Pairs of practically identical images, not mere near-duplicates, whose labels differ."""
    pictures = np.array([record.thumbnail for record in cluster], np.uint8).reshape(len(cluster), -1)
    order = np.argsort(pictures.sum(axis=1), kind="stable")  # identical images become neighbours
    first: dict[object, int] = {}  # the frames of a still video mostly have the very same labels
    keys = ((record.width, record.height, *record.labelled_image()[1:]) for record in cluster)
    kinds = np.array([first.setdefault(key, index) for index, key in enumerate(keys)])
    labels = cache(lambda index: _Labels.of(cluster[index]))
    for position, index in enumerate(order):
        earlier = order[max(0, position - NEIGHBOURS) : position]
        earlier = earlier[kinds[earlier] != kinds[index]]
        difference = np.abs(pictures[earlier].astype(np.int16) - pictures[index]).max(axis=1)
        for other in earlier[difference <= MAX_PIXEL_DIFFERENCE]:
            if _disagree(labels(kinds[other]), labels(kinds[index])):
                yield cluster[other], cluster[index]
                break


def _disagree(first: _Labels, second: _Labels) -> bool:
    if first.label != second.label:
        return None not in (first.label, second.label)
    if first.xyxy is None or second.xyxy is None:
        return False
    if first.counts != second.counts:
        return True
    if not len(first.xyxy):
        return False
    one, other = (first.xyxy, first.classes), (second.xyxy, second.classes)
    if len(one[0]) == len(other[0]) and _same(*one, *other).all():  # listed in one order
        return False
    return not (_all_matched(*one, *other) and _all_matched(*other, *one))


def _same(xyxy: np.ndarray, classes: np.ndarray, other_xyxy: np.ndarray, other_classes: np.ndarray) -> np.ndarray:
    return np.asarray((iou(xyxy, other_xyxy) >= MIN_IOU) & (classes == other_classes))


def _all_matched(xyxy: np.ndarray, classes: np.ndarray, other_xyxy: np.ndarray, other_classes: np.ndarray) -> bool:
    """At this IoU, a match's top left corner lies close to the box's own, so only those are compared."""
    reach = (xyxy[:, 2:] - xyxy[:, :2]) * (1 / MIN_IOU - 1 + 1e-6)
    near, corners = np.hstack([xyxy[:, :2] - reach, xyxy[:, :2] + reach]), BoxIndex(np.tile(other_xyxy[:, :2], 2))
    for start in range(0, len(xyxy), BOXES_AT_ONCE):  # which bounds the pairs in memory, however the boxes lie
        own, other = corners.pairs(part := near[start : start + BOXES_AT_ONCE])
        matched = own[_same(xyxy[start + own], classes[start + own], other_xyxy[other], other_classes[other])]
        if len(np.unique(matched)) < len(part):
            return False
    return True
