"""Whether the baseline detector still finds the objects in a branch's outputs."""

from typing import Any

import numpy as np

from augforge.plugin import Boxes, Matches, Record, RunDataset, derive_seed, nanmean

FOUND_AT = 0.25  # confidence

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
    pair: Pair, detections: tuple[list[Boxes], list[Boxes]], class_count: int
) -> tuple[dict[str, Any], dict[str, int]]:
    """The branch's scores, and by row how many more objects are missed than in its source."""
    result: dict[str, Any] = {"images": len(pair[0])}
    missed = []
    for name, records, boxes in zip(("outputs", "sources"), pair, detections, strict=True):
        matches = Matches(records, boxes, class_count)
        objects, found = np.array([record.class_counts().total() for record in records]), matches.found(FOUND_AT)
        precision = nanmean(matches.average_precision(np.ones((1, len(records)))))[0]
        result[name] = {"mAP50": float(precision), "recall": float(found.sum() / objects.sum())}
        missed.append(objects - found)
    lost = np.maximum(missed[0] - missed[1], 0).tolist()
    return result, {record.row_id: count for record, count in zip(pair[0], lost, strict=True)}
