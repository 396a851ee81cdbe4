"""The other training images, for a step that mixes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from augforge.data.load import sample_of
from augforge.data.records import Record
from augforge.engine.samples import Samples
from augforge.recipe.steps import Branch
from augforge.sample import Sample

MOST_OTHERS = 2000  # they travel with every shard


def with_others(branch: Branch, training: Sequence[Record], seed: int) -> Branch:
    if not any(step.plugin.mixes for step in branch.steps):
        return branch
    chosen = sample_of([record for record in training if record.annotated], MOST_OTHERS, seed)
    others = tuple(replace(record, thumbnail=None, columns={}) for record in chosen)
    steps = (replace(step, others=others) if step.plugin.mixes else step for step in branch.steps)
    return replace(branch, steps=tuple(steps))


class Others:
    def __init__(self, records: Sequence[Record]) -> None:
        self.alike: dict[tuple[bool, int | None], list[Record]] = defaultdict(list)
        for record in records:
            self.alike[record.boxes is None, record.label].append(record)

    def choose(self, own: str, like: Sample, rng: np.random.Generator) -> Sample | None:
        """Never the image named `own`."""
        records = self.alike[like.boxes is None, like.label]
        drawn = rng.choice(len(records), min(2, len(records)), replace=False) if records else ()
        return next((Samples(records)[index] for index in drawn if records[index].id != own), None)
