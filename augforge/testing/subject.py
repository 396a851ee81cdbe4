"""The plugin under test: how to call it as the engine would, and how to report on it."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from PIL import Image

from augforge.boxes import Boxes
from augforge.engine.calling import call, ready
from augforge.engine.fit_task import fit_into
from augforge.plugin import Draw, Training
from augforge.recipe.steps import Step
from augforge.sample import Sample
from augforge.testing.scenes import CLASSES, painted
from augforge.views.tiles import Tiles

FAILURES = Path("augforge-failures")


@dataclass
class Subject:
    unfitted: Step
    random: bool
    tolerance: float
    sample: Path | None = None  # a sample dataset, when the plugin is a reader

    @property
    def name(self) -> str:
        return self.unfitted.name

    @cached_property
    def folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory()

    @cached_property
    def step(self) -> Step:
        return self.fitted()[0] if self.unfitted.learns else self.unfitted

    def fitted(self) -> tuple[Step, Any]:
        """Fit the step afresh. Returns the fitted step and the plugin instance that was trained."""
        folder, trainer = Path(tempfile.mkdtemp(dir=self.folder.name)), ready(self.unfitted, CLASSES, "cpu")
        scenes, others = ([painted(seed) for seed in range(start, start + 12)] for start in (0, 100))
        if not trainer.reads_labels():
            scenes = [replace(each, boxes=None, label=None) for each in scenes]
        sets = dict.fromkeys(trainer.image_sets(), others)
        fit_into(folder, trainer, Training(scenes, sets, others, 0, folder / "scratch", folder / "log"))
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


@dataclass(frozen=True, slots=True, eq=False)
class Output(Sample):
    """A sample and whether the step rejected it, so that steps which only filter can be compared too."""

    rejected: bool = False


def draw_of(seed: int) -> Draw:
    def other(like: Sample, rng: np.random.Generator) -> Sample | None:
        scene = replace(painted(200 + int(rng.integers(8))), label=like.label, name="other")
        return None if like.boxes is None else scene

    return Draw(seed, other)


def outputs(augmenter: Any, samples: Sequence[Sample], seeds: Sequence[int]) -> list[Sample]:
    """One call on copies of the samples, as one batch."""
    made = call(augmenter, [each.copy() for each in samples], draws := list(map(draw_of, seeds)))
    return [
        Output(**{field.name: getattr(each, field.name) for field in fields(Sample)}, rejected=bool(draw.rejection))
        for each, draw in zip(made, draws, strict=True)
    ]


def outputs_of_step(step: Step, samples: Sequence[Sample], seeds: Sequence[int]) -> list[Sample]:
    return outputs(ready(step, CLASSES, "cpu"), samples, seeds)


def alike(first: Sample, second: Sample, rounding: bool = False) -> bool:
    if getattr(first, "rejected", False) != getattr(second, "rejected", False):
        return False
    if first.image.shape != second.image.shape or first.label != second.label:
        return False
    if np.abs(first.image.astype(int) - second.image).mean() > 0.05 * rounding:
        return False
    if first.boxes is None or second.boxes is None:
        return first.boxes is second.boxes
    return np.array_equal(first.boxes.labels, second.boxes.labels) and all(
        one.shape == other.shape and np.allclose(one, other, rtol=0, atol=0.01 * rounding, equal_nan=True)
        for one, other in zip(_numbers(first.boxes), _numbers(second.boxes), strict=True)
    )


def _numbers(boxes: Boxes) -> list[np.ndarray]:
    """Each field as numbers. A polygon's bounds and area stand for it."""
    polygons = [(*each.bounds, each.area**0.5) if each else (0,) * 5 for each in boxes.column("polygons")]
    return [*map(boxes.column, ("xyxy", "scores", "crowd", "oriented", "keypoints")), np.array(polygons)]
