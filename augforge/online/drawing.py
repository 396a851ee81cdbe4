"""The callable, which draws a branch and then one of its outputs."""

import sys
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import cloudpickle
import numpy as np

from augforge.boxes import OPTIONAL_FIELDS
from augforge.data.records import Record
from augforge.engine.pipeline import BLANK, Pipeline, Settings
from augforge.engine.samples import Samples
from augforge.engine.validation import validated
from augforge.errors import UserError, suggest
from augforge.recipe.steps import Branch
from augforge.sample import Sample
from augforge.seeds import derive_seed

Key = int | np.integer | str | tuple[Any, ...]


@dataclass(frozen=True)
class Part:
    """A branch, and how many rows it has in a run. One with `own` images does not use the sample that it is given."""

    branch: Branch
    rows: int
    own: Sequence[Record] = ()


class RecipeTransform:
    """`transform(sample)` gives a new draw each time, and `transform(sample, key)` the same one for the same key.

    `samples` are the annotated training images, decoded on demand, and `classes` the names that their labels index.
    """

    def __init__(self, parts: Sequence[Part], training: Sequence[Record], settings: Settings, files: object) -> None:
        self.samples: Sequence[Sample] = Samples(training)
        self.classes = list(settings.classes)
        self._parts = {part.branch.name: part for part in parts}
        self._ends = list(accumulate(part.rows for part in parts))
        self._settings, self._calls = settings, 0
        self._pipelines: dict[str, Pipeline] = {}
        self._files = files  # it owns the temporary ones, which copies in other processes read too

    def __repr__(self) -> str:
        return f"RecipeTransform({', '.join(f'{name} {share:.0%}' for name, share in self.shares.items())})"

    def __getstate__(self) -> bytes:
        return bytes(cloudpickle.dumps(vars(self) | {"_pipelines": {}, "_files": None}))  # local plugins go by value

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    @property
    def shares(self) -> dict[str, float]:
        """The chance of each branch."""
        return {name: part.rows / self._ends[-1] for name, part in self._parts.items()}

    def dataset(self) -> Drawn:
        """For a DataLoader: as long as the run's training split, with new draws in each epoch."""
        return Drawn(self, self._ends[-1])

    def __call__(self, sample: Sample, key: Key | None = None, *, branch: str | None = None) -> Sample:
        """With a `branch` and a whole number for a key, it is that copy of the image that `sample.name` names."""
        if branch is not None and branch not in self._parts:
            raise UserError(f'no branch "{branch}".{suggest(branch, self._parts)}')
        try:
            given = validated(sample, None, len(self.classes), OPTIONAL_FIELDS)
        except ValueError as error:
            raise UserError(f"the sample cannot be augmented: {error}") from error
        return self._draw(given.name, lambda: given, key, branch)

    def _draw(
        self, name: str, given: Callable[[], Sample], key: Key | None = None, branch: str | None = None
    ) -> Sample:
        key = self._new_key() if key is None else key
        copy = int(key) if isinstance(key, int | np.integer) else derive_seed(_plain(key))
        rest, row = divmod(derive_seed(self._settings.seed, "on the fly", name, copy), self._ends[-1])
        part = self._parts[branch] if branch else list(self._parts.values())[bisect(self._ends, row)]
        if part.own or part.branch.sampled:
            copy = copy if branch and part.branch.sampled else rest  # or one key would give all images one output
        source = Samples(part.own)[rest % len(part.own)] if part.own else None
        source = source or (BLANK if part.branch.sampled else given())
        if not part.branch.steps:
            return source.copy()
        if part.branch.name not in self._pipelines:
            self._pipelines[part.branch.name] = Pipeline(part.branch, self._settings)
        output = self._pipelines[part.branch.name].run_on(source, copy)
        if output.kept and (output.kept.boxes is not None or output.sample.label is not None):
            return replace(output.sample, boxes=output.kept.boxes, name=source.name)
        # Where a run would skip this output or leave it without labels, a loader still needs a sample.
        plain = given()
        return replace(output.sample, name=source.name) if output.kept and not _annotated(plain) else plain.copy()

    def _new_key(self) -> Key:
        """A DataLoader gives each worker a new seed in each epoch, from its own generator or torch's."""
        self._calls += 1
        worker = (torch := sys.modules.get("torch")) and torch.utils.data.get_worker_info()
        return worker.seed if worker else None, self._calls


class Drawn:
    """A map-style dataset of Samples."""

    def __init__(self, transform: RecipeTransform, length: int) -> None:
        self.transform, self.length = transform, length

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Sample:
        samples, place = self.transform.samples, range(self.length)[index]
        return self.transform._draw(str(place), lambda: samples[place % len(samples)])


def _annotated(sample: Sample) -> bool:
    return sample.boxes is not None or sample.label is not None


def _plain(key: Any) -> Any:
    return list(map(_plain, key)) if isinstance(key, tuple) else key.item() if hasattr(key, "item") else key
