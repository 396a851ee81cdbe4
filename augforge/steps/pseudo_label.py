"""The `pseudo_label` step."""

import tempfile
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from augforge.plugin import (
    Boxes,
    Detector,
    Draw,
    ImageSet,
    OptionError,
    Options,
    Outline,
    Sample,
    Trainable,
    Training,
    Transform,
    predict_checked,
    save_sample,
)

DEFAULT_TEACHER = "ultralytics"
SAME_OBJECT = 0.5  # intersection over the smaller box's area
BETTER_TEACHER = "Give the teacher more `steps` or more labelled images"


class PseudoLabelOptions(Options):
    confidence: float = Field(default=0.5, gt=0, lt=1)
    """A detection this sure becomes a box. A frame without one is rejected."""
    doubt: float = Field(default=0.25, gt=0, lt=1)
    """A frame is also rejected if something else in it scores this much, since that may be an object."""
    teacher: str | dict[str, Any] = DEFAULT_TEACHER
    """A detector plugin, as `name` or `{name: options}`."""
    learn_from: list[str] = []
    """Earlier branches whose outputs the detector learns from, beside the training split."""
    size: int | None = Field(default=None, ge=64, le=2048, multiple_of=32)
    """The default teacher's image side. The default is the yolo check's."""
    steps: int | None = Field(default=None, ge=1)
    """The default teacher's optimiser steps. The default is the yolo check's."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.doubt > self.confidence:
            raise ValueError("doubt must not be above confidence")
        if self.teacher != DEFAULT_TEACHER and (self.size or self.steps):
            raise ValueError("size and steps are the default teacher's. Put this teacher's options under its name")
        return self


class PseudoLabel(Trainable, Transform):
    """Gives frames that are not annotated the boxes of a detector trained on the training split."""

    Options = PseudoLabelOptions
    uses_device = True
    isolated = True
    adds_fields = ("scores",)
    example = {"confidence": 0.5}

    def detector_options(self) -> dict[str, Any]:
        options = self.options
        default = {DEFAULT_TEACHER: {"size": options.size, "steps": options.steps}}
        return {"teacher": default if options.teacher == DEFAULT_TEACHER else options.teacher}

    @property
    def teacher(self) -> Detector:
        return self.detectors["teacher"]

    def prepare(self, outline: Outline) -> None:
        self.teacher.prepare()
        if not (outline.has_boxes and outline.labelled.get("train")):
            raise OptionError("it learns from the training split's boxes, and there are none.")

    def image_sets(self) -> dict[str, ImageSet]:
        return {name: ImageSet(branch=name) for name in self.options.learn_from}

    def fit_options(self) -> Any:
        return [self.teacher.plugin_name, self.teacher.fingerprint()]

    def fit(self, training: Training) -> Mapping[str, np.ndarray]:
        """The fit holds each file that the teacher saved, as an array of bytes."""
        samples = chain(training.samples, *training.image_sets.values())
        images = [save_sample(each, training.scratch) for each in samples if self.teacher.can_train_on(each.boxes)]
        if not any(image.boxes for image in images):
            raise OptionError("every labelled image has a crowd region, which this teacher cannot train on.")
        with tempfile.TemporaryDirectory() as name:
            self.teacher.fit(images, training.seed % 2**32, folder := Path(name))
            files = [path for path in folder.rglob("*") if path.is_file()]
            return {path.relative_to(folder).as_posix(): np.fromfile(path, np.uint8) for path in files}

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        self.folder = tempfile.TemporaryDirectory()  # it lasts as long as the teacher, which may read from it
        for name, data in state.items():
            (path := Path(self.folder.name, name)).parent.mkdir(parents=True, exist_ok=True)
            data.tofile(path)
        self.teacher.load(Path(self.folder.name))

    def apply(self, sample: Sample, draw: Draw) -> Sample:
        if sample.boxes is not None or sample.label is not None:
            return sample
        confident, doubtful = confident_boxes(predict_checked(self.teacher, [sample.image])[0], self.options)
        if doubtful:
            draw.reject("the detector is unsure of something in it", f"{BETTER_TEACHER}, or raise `doubt`.")
        elif not confident:
            draw.reject("the detector found nothing in it", f"{BETTER_TEACHER}, or lower `confidence`.")
        else:
            draw.record(model_labelled=True, least_confidence=confident.column("scores").min())
            return sample.with_boxes(confident)
        return sample


def confident_boxes(found: Boxes, options: PseudoLabelOptions) -> tuple[Boxes, bool]:
    """One confident detection for each object, and whether anything casts doubt on them. `found` is sorted by score."""
    found = found[(found.column("scores") >= options.doubt) & (found.sizes > 0).all(axis=1)]
    xyxy, areas, confident = found.xyxy, found.sizes.prod(axis=1), found.column("scores") >= options.confidence
    kept: list[int] = []
    doubtful = False
    for index, box in enumerate(xyxy):
        sides = np.minimum(xyxy[kept, 2:], box[2:]) - np.maximum(xyxy[kept, :2], box[:2])
        overlaps = np.maximum(sides, 0).prod(axis=1) > SAME_OBJECT * np.minimum(areas[kept], areas[index])
        if confident[index] and not overlaps.any():
            kept.append(index)
        # A faint second box on a found object is a duplicate. A confident one, or another class, contradicts it.
        elif confident[index] or not (found.labels[kept][overlaps] == found.labels[index]).any():
            doubtful = True
    return found[kept], doubtful
