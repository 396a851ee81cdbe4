"""Count classes and box sizes in one pass that reads no image."""

import math
from bisect import bisect, insort
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from augforge.engine.run import StoredRun
from augforge.engine.table import SOURCES

SIDES = (8, 16, 32, 64, 128, 256)  # px; bounds on the square root of a box's area
SAMPLE = 60


@dataclass
class ClassCounts:
    classes: Counter[int] = field(default_factory=Counter)
    sizes: Counter[int] = field(default_factory=Counter)
    sample: list[str] = field(default_factory=list)  # the lowest ids; they are hashes, so this is a fair draw

    def add(self, row: dict[str, Any]) -> None:
        if objects := row["objects"]:
            for index, (label, (_, _, width, height)) in enumerate(
                zip(objects["category"], objects["bbox"], strict=True)
            ):
                if not ("iscrowd" in objects and objects["iscrowd"][index]):
                    self.classes[label] += 1
                    self.sizes[bisect(SIDES, math.sqrt(width * height))] += 1
        elif row.get("label") is not None:
            self.classes[row["label"]] += 1
        insort(self.sample, row["id"])
        del self.sample[SAMPLE:]

    def __add__(self, other: ClassCounts) -> ClassCounts:
        return ClassCounts(self.classes + other.classes, self.sizes + other.sizes)


def survey(run: StoredRun) -> tuple[ClassCounts, dict[str, ClassCounts]]:
    """The source training split, and each branch."""
    columns = ["id", "branch", "objects", "label"]
    before, branches = ClassCounts(), {name: ClassCounts() for name in run.branches}
    for row in run.rows(SOURCES, columns):
        before.add(row)
    for row in run.rows("train", columns):
        branches[row["branch"]].add(row)
    return before, branches
