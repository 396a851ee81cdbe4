"""Whether the baseline detector still finds the objects in a branch's outputs."""

from typing import Any

import numpy as np

from augforge.checks.material import Material
from augforge.checks.verdict import mean_of_known
from augforge.checks.yolo.precision import Matches
from augforge.checks.yolo.task import Task
from augforge.data.records import Record
from augforge.seeds import derive_seed

FOUND_AT = 0.25  # confidence

Pair = tuple[list[Record], list[Record]]


def outputs_and_sources(material: Material, count: int) -> dict[str, Pair]:
    """Up to `count` outputs of each branch that has steps, and the source of each."""
    sources, pairs = {record.id: record for record in material.sources if record.boxes}, {}
    for branch, records in material.branches.items():
        usable = [record for record in records if record.boxes and record.id in sources]
        outputs = sorted(usable, key=lambda record: derive_seed(record.digest))[:count]
        if outputs and material.run.manifest["recipe"]["branches"][branch]["steps"]:
            pairs[branch] = outputs, [sources[record.id] for record in outputs]
    return pairs


def still_found(task: Task, pair: Pair) -> tuple[dict[str, Any], dict[str, int]]:
    """The branch's scores, and by row how many more objects are missed than in its source."""
    result: dict[str, Any] = {"images": len(pair[0])}
    missed = []
    for name, records in zip(("outputs", "sources"), pair, strict=True):
        matches = Matches(records, np.load(task.detections_file(records)), task.schedule.class_count)
        objects, found = np.array([len(record.boxes or ()) for record in records]), matches.found(FOUND_AT)
        precision = mean_of_known(matches.precision(np.ones((1, len(records)))))[0]
        result[name] = {"mAP50": float(precision), "recall": float(found.sum() / objects.sum())}
        missed.append(objects - found)
    lost = np.maximum(missed[0] - missed[1], 0).tolist()
    return result, {record.columns["id"]: count for record, count in zip(pair[0], lost, strict=True)}
