"""Whether the baseline detector still finds the objects in a branch's outputs."""

from dataclasses import replace
from typing import Any

import numpy as np

from augforge.plugin import Boxes, Matches, Record, RunDataset, derive_seed, nanmean

Pair = tuple[list[Record], list[Record]]


def outputs_and_sources(dataset: RunDataset, count: int) -> dict[str, Pair]:
    """Up to `count` outputs of each branch that has steps, and the source of each."""
    sources, pairs = {record.id: record for record in dataset.sources if record.class_counts()}, {}
    for branch, records in dataset.branches.items():
        usable = [record for record in records if record.class_counts() and record.id in sources]
        outputs = sorted(usable, key=lambda record: derive_seed(record.digest))[:count]
        if outputs and dataset.run.manifest["recipe"]["branches"][branch]["steps"]:
            pairs[branch] = outputs, [sources[record.id] for record in outputs]
    return pairs


def still_found(
    pair: Pair, detections: tuple[list[Boxes], list[Boxes]], class_count: int, threshold: float
) -> tuple[dict[str, Any], dict[str, int]]:
    """The branch's scores, and by row how many of its source's objects are no longer found."""
    outputs, sources = pair
    result: dict[str, Any] = {"images": len(outputs), "threshold": threshold}
    for name, records, boxes in zip(("outputs", "sources"), pair, detections, strict=True):
        matches = Matches(records, boxes, class_count)
        precision = nanmean(matches.average_precision(np.ones((1, len(records)))))[0]
        result[name] = {
            "mAP50": float(precision),
            "recall": float(matches.found(threshold).sum() / _objects(records).sum()),
        }
    # A step puts the boxes that it adds last. They have no counterpart in the source, so they cannot have been lost.
    own = [
        replace(output, boxes=output.boxes and output.boxes[: len(source.boxes or ())])
        for output, source in zip(outputs, sources, strict=True)
    ]
    after, before = (
        _objects(records) - Matches(records, boxes, class_count).found(threshold)
        for records, boxes in zip((own, sources), detections, strict=True)
    )
    return result, dict(zip((each.row_id for each in outputs), np.maximum(after - before, 0).tolist(), strict=True))


def _objects(records: list[Record]) -> np.ndarray:
    return np.array([record.class_counts().total() for record in records])
