"""What `augforge inspect` reports."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from augforge.data.problems import Problems, Where
from augforge.data.records import Record, Source
from augforge.data.tasks import SHAPES, Tasks
from augforge.data.videos import sharing_a_video

SIZE_BANDS = {"small": 32, "medium": 96, "large": np.inf}  # COCO's, on the square root of the area
MAX_PIXEL_DIFFERENCE = 3  # grey levels between thumbnails; a moved chess piece differs by far more
MIN_IOU = 0.9  # for two boxes to count as the same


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


def _conflicts(cluster: list[Record]) -> Iterator[tuple[Record, Record]]:
    """Pairs of practically identical images, not mere near-duplicates, whose labels differ."""
    pictures = np.array([record.thumbnail for record in cluster], np.int16)
    order = np.argsort(pictures.sum(axis=(1, 2)), kind="stable")  # identical images become neighbours
    for position, index in enumerate(order):
        earlier = order[max(0, position - 50) : position]
        identical = earlier[np.abs(pictures[earlier] - pictures[index]).max(axis=(1, 2)) <= MAX_PIXEL_DIFFERENCE]
        if other := next((cluster[each] for each in identical if _disagree(cluster[each], cluster[index])), None):
            yield other, cluster[index]


def _disagree(first: Record, second: Record) -> bool:
    if first.label != second.label:
        return None not in (first.label, second.label)
    if first.boxes is None or second.boxes is None:
        return False
    if first.class_counts() != second.class_counts():
        return True
    if not first.boxes:
        return False
    a = (first.boxes.xyxy / ((first.width, first.height) * 2))[:, None]
    b = (second.boxes.xyxy / ((second.width, second.height) * 2))[None]
    intersection = np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]), 0).prod(axis=2)
    areas = (a[..., 2:] - a[..., :2]).prod(axis=2) + (b[..., 2:] - b[..., :2]).prod(axis=2)
    match = (intersection / (areas - intersection) >= MIN_IOU) & (first.boxes.labels[:, None] == second.boxes.labels)
    return not (match.any(axis=0).all() and match.any(axis=1).all())
