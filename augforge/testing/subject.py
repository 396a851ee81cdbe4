"""The plugin under test: how to call it as the engine would, and how to report on it."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from PIL import Image

from augforge.engine.calling import call, ready
from augforge.engine.fit import fit_into
from augforge.plugin import Draw
from augforge.recipe.schema import Step
from augforge.sample import Sample
from augforge.testing.scenes import CLASSES, painted
from augforge.views.tiles import Tiles

FAILURES = Path("augforge-failures")


@dataclass
class Subject:
    name: str
    plugin: type
    options: dict[str, Any]
    random: bool
    tolerance: float

    @cached_property
    def folder(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory()

    @cached_property
    def step(self) -> Step:
        return self.fitted()[0] if self.unfitted.learns else self.unfitted

    @property
    def unfitted(self) -> Step:
        return Step(self.name, self.plugin, self.options, ("", ""), "", ())

    def fitted(self) -> tuple[Step, Any]:
        """A step with a new fit, and the instance that made it."""
        folder, trainer = Path(tempfile.mkdtemp(dir=self.folder.name)), ready(self.unfitted, CLASSES, "cpu")
        scenes, others = ([painted(seed) for seed in range(start, start + 12)] for start in (0, 100))
        fit_into(folder, trainer, scenes, dict.fromkeys(trainer.image_sets(), others), others, 0, folder / "work")
        return replace(self.unfitted, fit=folder), trainer

    def fresh(self) -> Any:
        return ready(self.step, CLASSES, "cpu")

    def fail(self, case: str, message: str, **pictures: Sample) -> NoReturn:
        if pictures:
            tiles = Tiles(list(CLASSES), 480, 360)
            drawn = [
                tiles.draw(each.image, each.boxes, None, name.replace("_", " ")) for name, each in pictures.items()
            ]
            FAILURES.mkdir(exist_ok=True)
            Image.fromarray(np.hstack(list(map(np.asarray, drawn)))).save(path := FAILURES / f"{self.name}-{case}.png")
            message += f" See {path}."
        raise AssertionError(f"{self.name}: {message}")


def outputs(augmenter: Any, samples: Sequence[Sample], seeds: Sequence[int]) -> list[Sample]:
    """One call on copies of the samples, as one batch."""
    copies = [Sample(each.image.copy(), each.boxes and each.boxes.copy(), each.label) for each in samples]
    return call(augmenter, copies, list(map(Draw, seeds)))


def outputs_of_step(step: Step, samples: Sequence[Sample], seeds: Sequence[int]) -> list[Sample]:
    return outputs(ready(step, CLASSES, "cpu"), samples, seeds)


def alike(first: Sample, second: Sample, rounding: bool = False) -> bool:
    if first.image.shape != second.image.shape or first.label != second.label:
        return False
    if np.abs(first.image.astype(int) - second.image).mean() > 0.05 * rounding:
        return False
    if first.boxes is None or second.boxes is None:
        return first.boxes is second.boxes
    same_labels = np.array_equal(first.boxes.labels, second.boxes.labels)
    return same_labels and np.allclose(first.boxes.xyxy, second.boxes.xyxy, rtol=0, atol=0.01 * rounding)
