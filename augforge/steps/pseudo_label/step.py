"""The step: it fits the teacher, sets its thresholds and labels frames."""

import math
import tempfile
from collections.abc import Mapping, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from augforge.plugin import (
    Boxes,
    Detector,
    Draw,
    ImageSet,
    Matches,
    OptionError,
    Options,
    Outline,
    Record,
    ResultStore,
    Sample,
    Trainable,
    Training,
    Transform,
    Workload,
    decode,
    detector_identity,
    digest,
    fingerprint,
    painted_grey,
    plural,
    predict_checked,
    save_sample,
)
from augforge.steps.pseudo_label.folds import FOLDS, fold_of_each
from augforge.steps.pseudo_label.selection import (
    OperatingPoint,
    count_unboxed,
    one_for_each_object,
    operating_points,
    review_priority,
)

DEFAULT_TEACHER, SMALL_DETECTOR = "fused", "ultralytics"
MOST_SCORED_A_FOLD = 100
DOUBT_SHARE = 0.75
MOST_TRACED = 32  # the trace leaves out a longer list
TEACHER_FILES = "teacher/"
BETTER_TEACHER = "Give the teacher more `steps` or more labelled images, or lower `confidence`."


class PseudoLabelOptions(Options):
    teacher: str | dict[str, Any] | None = None
    """A detector plugin, as `name` or `{name: options}`, or your own Ultralytics .pt file. The default is fused."""
    confidence: float | None = Field(default=None, gt=0, lt=1)
    """A detection with this score becomes a box. The default is set for each class by cross-validation."""
    doubt: float | None = Field(default=None, gt=0, lt=1)
    """A weaker detection with at least this score is painted out. The default is three quarters of `confidence`."""
    verify: bool = False
    """Reject an annotated image in which the teacher finds an object outside its boxes, as a GAN may invent."""
    learn_from: list[str] = []
    """Earlier branches whose outputs the teacher learns from, beside the training split."""
    size: int | None = Field(default=None, ge=64, le=2048, multiple_of=32)
    """Short for the teacher ultralytics with this image side."""
    steps: int | None = Field(default=None, ge=1)
    """Short for the teacher ultralytics with these optimiser steps."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.doubt and self.confidence and self.doubt > self.confidence:
            raise ValueError("doubt must not be above confidence")
        if self.teacher and (self.size or self.steps):
            raise ValueError("put size and steps under the teacher's name")
        return self


class PseudoLabel(Trainable, Transform):
    """Gives frames that are not annotated the boxes of a detector trained on the labelled images."""

    Options = PseudoLabelOptions
    uses_device = True
    isolated = True
    keeps_names = True  # they say which tiles are of one frame
    adds_fields = ("scores",)
    fit_activity = "training the teacher"
    example = {"teacher": "dinov2"}

    def detector_options(self) -> dict[str, Any]:
        options = self.options
        if options.size or options.steps:
            return {"teacher": {SMALL_DETECTOR: {"size": options.size, "steps": options.steps}}}
        if isinstance(options.teacher, str) and options.teacher.endswith(".pt"):
            return {"teacher": {"trained": {"weights": options.teacher}}}
        return {"teacher": options.teacher or DEFAULT_TEACHER}

    @property
    def teacher(self) -> Detector:
        return self.detectors["teacher"]

    def prepare(self, outline: Outline) -> None:
        if not (outline.has_boxes and outline.labelled.get("train")):
            raise OptionError("it learns from the training split's boxes, and there are none.")
        self.teacher.prepare()

    def image_sets(self) -> dict[str, ImageSet]:
        return {name: ImageSet(branch=name) for name in self.options.learn_from}

    def fit_processes(self) -> int:
        return self.teacher.fit_processes

    def output_seconds(self, workload: Workload) -> float | None:
        return self.teacher.predict_seconds(workload)

    def fit_seconds(self, workload: Workload) -> float | None:
        fit, predict = self.teacher.fit_seconds(workload), self.teacher.predict_seconds(workload)
        if fit is None or predict is None:
            return None
        folds = 0 if self.options.confidence else min(FOLDS, math.ceil(FOLDS * MOST_SCORED_A_FOLD / workload.images))
        return (1 + folds) * fit + bool(folds) * min(workload.images, MOST_SCORED_A_FOLD) * predict

    def fit_options(self) -> Any:
        return [self.teacher.plugin_name, self.teacher.fingerprint(), self.options.confidence is None]

    def fit(self, training: Training) -> Mapping[str, np.ndarray]:
        """The fit holds each file that the teacher saved as an array of bytes, and the thresholds."""
        real, others = (
            [save_sample(each, training.scratch) for each in samples if self.teacher.can_train_on(each.boxes)]
            for samples in (training.samples, chain(*training.image_sets.values()))
        )
        if not any(image.boxes for image in real + others):
            raise OptionError("every labelled image has a crowd region, which this teacher cannot train on.")
        seed, self.teacher.processes = training.seed % 2**32, training.processes
        labels = np.concatenate([image.boxes.labels for image in real + others if image.boxes])
        state: dict[str, np.ndarray] = {"objects": np.bincount(labels, minlength=len(self.classes))}
        if self.options.confidence is None:
            points = operating_points(self._out_of_fold(real, others, seed, training), len(self.classes))
            _report(points, self.classes, training)
            state["thresholds"] = np.array([point.threshold for point in points])
            training.note("Training the teacher on all the labelled images.")
        with tempfile.TemporaryDirectory() as name:
            self.teacher.fit(real + others, seed, folder := Path(name))
            for path in filter(Path.is_file, folder.rglob("*")):
                state[TEACHER_FILES + path.relative_to(folder).as_posix()] = np.fromfile(path, np.uint8)
        return state

    def _out_of_fold(self, real: list[Record], others: list[Record], seed: int, training: Training) -> Matches:
        """Each labelled image's detections by a teacher that has not seen it."""
        # Images of the same classes come together, so that the folds share them out.
        real = sorted(real, key=lambda image: (sorted(set(image.boxes.labels)) if image.boxes else [], image.digest))
        folds = fold_of_each(real)
        scored, found = list[Record](), list[Boxes]()
        for fold in range(FOLDS):
            if len(scored) >= MOST_SCORED_A_FOLD:  # enough for the thresholds
                break
            training.note(f"Setting the teacher's thresholds: fold {fold + 1} of at most {FOLDS}.")
            with tempfile.TemporaryDirectory() as name:
                unseen = folds == fold
                self.teacher.fit([*compress(real, ~unseen), *others], seed, Path(name))
                self.teacher.load(Path(name))
                for image in sorted(compress(real, unseen), key=lambda image: image.digest)[:MOST_SCORED_A_FOLD]:
                    scored.append(image)
                    found.append(one_for_each_object(predict_checked(self.teacher, [decode(image.read())])[0]))
        return Matches(scored, found, len(self.classes))

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        self.folder = tempfile.TemporaryDirectory()  # it lasts as long as the teacher, which may read from it
        files = {name: data for name, data in state.items() if name.startswith(TEACHER_FILES)}
        for name, data in files.items():
            path = Path(self.folder.name, name.removeprefix(TEACHER_FILES))
            path.parent.mkdir(parents=True, exist_ok=True)
            data.tofile(path)
        self.teacher.load(Path(self.folder.name))
        confidence = self.options.confidence
        self.thresholds = np.full(len(self.classes), confidence) if confidence else state["thresholds"]
        self.objects = state["objects"]
        weights = sorted((name, digest(data.tobytes())) for name, data in files.items())
        key = fingerprint(detector_identity(self.teacher), weights, list(self.classes), self.device.partition(":")[0])
        self.detections = ResultStore(f"teacher-{key}")

    def _detect(self, image: np.ndarray) -> Boxes:
        """Cached, so that copies, other thresholds and other later steps cost no second pass."""
        if (stored := self.detections.get(key := fingerprint(digest(image.tobytes()), image.shape))) is None:
            (found,) = predict_checked(self.teacher, [image])
            stored = np.column_stack([found.xyxy, found.labels, found.column("scores")]).tobytes()
            self.detections.put([(key, stored)])
        table = np.frombuffer(stored).reshape(-1, 6)
        return one_for_each_object(Boxes(table[:, :4], table[:, 4], scores=table[:, 5]))

    def _verify(self, image: np.ndarray, boxes: Boxes, draw: Draw) -> None:
        found = self._detect(image)
        confident = found[found.column("scores") >= self.thresholds[found.labels]]
        draw.record(unboxed=(count := count_unboxed(confident, boxes)))
        if count:
            draw.reject("the teacher found an object that has no box", "Look at the outputs, or raise `confidence`.")

    def apply(self, sample: Sample, draw: Draw) -> Sample:
        if sample.boxes is not None and self.options.verify:
            self._verify(sample.image, sample.boxes, draw)
        if sample.boxes is not None or sample.label is not None:
            return sample
        found = self._detect(sample.image)
        scores, thresholds = found.column("scores"), self.thresholds[found.labels]
        confident = found[scores >= thresholds]
        doubtful = found[(scores < thresholds) & (scores >= (self.options.doubt or DOUBT_SHARE * thresholds))]
        if not confident:  # an empty frame may be a miss, so it is not taught as a background
            draw.reject("the teacher found nothing in it", BETTER_TEACHER)
            return sample
        draw.record(
            model_labelled=True,
            painted_out=len(doubtful),
            doubtful=np.column_stack([doubtful.xyxy, doubtful.labels, doubtful.column("scores")])[
                :MOST_TRACED
            ].tolist(),
            review_priority=review_priority(found, self.thresholds, self.objects),
        )
        # Export formats have no regions to ignore, so a possible object is hidden.
        return sample.with_image(painted_grey(sample.image, doubtful.xyxy, confident.xyxy)).with_boxes(confident)


def _report(points: Sequence[OperatingPoint], classes: Sequence[str], training: Training) -> None:
    title = "The teacher on labelled images that it had not seen, at IoU 0.5"
    rows: list[dict[str, Any]] = [
        {"class": name, "precision": point.hits / max(point.boxes, 1), "recall": point.hits / point.objects}
        | {"objects": point.objects, "threshold": point.threshold}
        for name, point in zip(classes, points, strict=True)
        if point.objects
    ]
    training.table(title, rows)
    line = "  {class}: precision {precision:.2f}, recall {recall:.2f} on {counted}, at a score of {threshold:.2f}"
    lines = [line.format(**row, counted=plural(row["objects"], "object")) for row in rows]
    training.note("\n".join([f"{title}:", *lines]))
