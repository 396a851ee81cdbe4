"""Augmenters that learn from the training split."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from augforge.images import encode
from augforge.plugin.augmenter import Augmenter
from augforge.plugin.check import Outline
from augforge.progress import progress
from augforge.sample import Sample

State = Mapping[str, np.ndarray]

LOSSES_FILE = "losses.jsonl"


@dataclass(frozen=True)
class ImageSet:
    """Images from outside the recipe's data: any dataset, or DATA:SPLIT. `limit` takes a seeded choice."""

    path: str
    limit: int | None = None


@dataclass(frozen=True)
class Training:
    """What `fit` is given. `samples` is the training split, decoded on demand, as are the `image_sets`.

    `inputs` yields, once, up to `inputs_wanted` samples as the branch's earlier steps make them.
    `scratch` is a folder for checkpoints: after a kill, the next fit finds it as it was left.
    """

    samples: Sequence[Sample]
    image_sets: Mapping[str, Sequence[Sample]]
    inputs: Iterable[Sample]
    seed: int
    scratch: Path
    _history: Path
    _losses: dict[str, float] = field(default_factory=dict)

    def steps(self, total: int, start: int = 0) -> Iterator[int]:
        """Count from `start` to `total`, showing progress, the latest losses and the time left."""
        with progress("Fitting", total - start, "steps", self._losses) as advance:
            for step in range(start, total):
                yield step
                advance(1)

    def log(self, step: int, /, **losses: float) -> None:
        """Add a point to each of the report's loss curves."""
        losses = {name: float(value) for name, value in losses.items()}
        self._losses.update(losses)
        with (self._history / LOSSES_FILE).open("a", encoding="utf-8") as file:
            print(json.dumps([step, losses]), file=file)

    def show(self, step: int, picture: np.ndarray) -> None:
        """Keep an RGB uint8 picture, such as a grid of samples, for the report."""
        (self._history / f"{step:09}.jpg").write_bytes(encode(picture, lossless=False))


class Trainable(Augmenter, ABC):
    """Mix into any kind of augmenter. A fit is cached by the plugin's code, `fit_options`, the data and the seed."""

    #: How many `training.inputs` it needs. With any, a change to an earlier step fits it again.
    inputs_wanted: ClassVar[int] = 0

    def prepare(self, outline: Outline) -> None:
        """Called before any fit starts. Raise OptionError if it cannot learn from this data."""

    def image_sets(self) -> Mapping[str, ImageSet]:
        """Other images to learn from, by name. Checks leave out held-out images that are near them."""
        return {}

    def earlier_fit(self) -> str | None:
        """A fit's folder or Hub id to load in place of fitting, as the option `weights` gives it."""
        return None

    @abstractmethod
    def fit(self, training: Training) -> State:
        """Learn, and return all that was learnt as named arrays. They are stored as safetensors."""

    @abstractmethod
    def load(self, state: State) -> None:
        """Take up what `fit` returned. Each worker calls it on a fresh instance."""

    def fit_options(self) -> Any:
        """JSON of what the fit depends on. Leave out an option, and changing it does not retrain."""
        return self.options.model_dump(mode="json")
