"""The `pseudo_label` step. Ultralytics stays in a process of its own, here as in the check."""

import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator
from safetensors.numpy import load_file

from augforge.boxes import Boxes
from augforge.checks.jobs import Job, run_jobs
from augforge.checks.weights import MOBILENET
from augforge.checks.yolo.task import (
    DEFAULT_MODEL,
    DEFAULT_RATE,
    Schedule,
    Task,
    budget_for,
    require_ultralytics,
    ultralytics_version,
    work,
    worker_environment,
)
from augforge.engine.executor import ONE_THREAD, process_pool
from augforge.engine.image_sets import saved
from augforge.plugin import (
    Draw,
    ImageSet,
    OptionError,
    Options,
    Outline,
    Sample,
    Trainable,
    Training,
    Transform,
    hub_weights,
)

SAME_OBJECT = 0.5  # of the smaller box's area

_detector: Any = None  # in the detector's process


class PseudoLabelOptions(Options):
    confidence: float = Field(default=0.5, gt=0, lt=1)
    """A detection this sure becomes a box. A frame without one is rejected."""
    doubt: float = Field(default=0.25, gt=0, lt=1)
    """A frame is also rejected if something else in it scores this much, since that may be an object."""
    learn_from: list[str] = []
    """Earlier branches whose outputs the detector learns from, beside the training split."""
    size: int | None = Field(default=None, ge=64, le=2048, multiple_of=32)
    """The detector's image side. The default is the yolo check's."""
    steps: int | None = Field(default=None, ge=1)
    """The detector's optimiser steps. The default is the yolo check's."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.doubt > self.confidence:
            raise ValueError("doubt must not be above confidence")
        return self


class PseudoLabel(Trainable, Transform):
    """Gives frames that are not annotated the boxes of a detector trained on the training split."""

    Options = PseudoLabelOptions
    libraries = ("torch", "timm")
    uses_device = True
    example = {"confidence": 0.5}

    def prepare(self, outline: Outline) -> None:
        require_ultralytics()
        if not (outline.has_boxes and outline.labelled.get("train")):
            raise OptionError("it learns from the training split's boxes, and there are none.")
        hub_weights(MOBILENET)

    def image_sets(self) -> dict[str, ImageSet]:
        return {name: ImageSet(branch=name) for name in self.options.learn_from}

    def fit_options(self) -> Any:
        return [self.options.size, self.options.steps, ultralytics_version()]

    @property
    def schedule(self) -> Schedule:
        model, budget = DEFAULT_MODEL, budget_for(self.device, size=self.options.size, steps=self.options.steps)
        return Schedule(
            model, model, len(self.classes), lr=DEFAULT_RATE, online_augmentation=True, device=self.device, **budget
        )

    def fit(self, training: Training) -> Mapping[str, np.ndarray]:
        samples = chain(training.samples, *training.image_sets.values())
        records = [saved(sample, training.scratch) for sample in samples if sample.boxes is not None]
        task = Task(self.schedule, training.seed % 2**32, records)
        job = Job(work, task, task.folder, task.schedule.steps)
        run_jobs("pseudo_label", [job], self.device, None, worker_environment(), 1)
        return load_file(task.folder / "model.safetensors")

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        self.state = state

    @cached_property
    def process(self) -> Any:
        stack = ExitStack()
        weakref.finalize(self, stack.close)
        pool = stack.enter_context(process_pool(1, ONE_THREAD | worker_environment()))
        pool.submit(_load, self.schedule, self.state).result()
        return pool

    def apply(self, sample: Sample, draw: Draw) -> Sample:
        if sample.boxes is not None or sample.label is not None:
            return sample
        sure, doubtful = sort_out(self.process.submit(_detect, sample.image).result(), self.options)
        if not len(sure) or doubtful:
            draw.reject("the detector is unsure of something in it" if doubtful else "the detector found nothing in it")
            return sample
        draw.record(model_labelled=True, least_confidence=sure[:, 4].min())
        return Sample(sample.image, Boxes(sure[:, :4], sure[:, 5]))


def sort_out(found: np.ndarray, options: PseudoLabelOptions) -> tuple[np.ndarray, bool]:
    """The sure detections, one for each object, and whether anything casts doubt on them. The surest come first."""
    sure, doubtful = found[:0], False
    for row in found[(found[:, 4] >= options.doubt) & (found[:, 2:4] > found[:, :2]).all(axis=1)]:
        shared = np.maximum(np.minimum(sure[:, 2:4], row[2:4]) - np.maximum(sure[:, :2], row[:2]), 0).prod(axis=1)
        smaller = np.minimum((sure[:, 2:4] - sure[:, :2]).prod(axis=1), (row[2:4] - row[:2]).prod())
        overlaps = shared > SAME_OBJECT * smaller
        if row[4] >= options.confidence and not overlaps.any():
            sure = np.vstack([sure, row])
        # A faint second box on a found object is only an echo. A sure one, or another class, is a rival reading.
        elif row[4] >= options.confidence or not (sure[overlaps, 5] == row[5]).any():
            doubtful = True
    return sure, doubtful


def _load(schedule: Schedule, state: Mapping[str, np.ndarray]) -> None:
    import torch

    from augforge.checks.yolo.detection import Detector

    global _detector
    _detector = Detector(schedule, {name: torch.tensor(each) for name, each in state.items()})


def _detect(image: np.ndarray) -> Any:
    return _detector.in_images([image])[0]
