"""The `fused` detector, which is the default teacher."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field

from augforge.plugin import Boxes, Detector, Record, Workload, run_isolated
from augforge.steps.dinov2.detector import Dinov2Options

SMALL_SIDE, LARGER_SIDE = 192, 288  # on every device, so that the labels do not depend on it
STEPS_AN_IMAGE, FEWEST_STEPS, MOST_STEPS = 7.5, 200, 1200
SMALL_WEIGHT = 0.4
SAME_OBJECT_IOU = 0.5


class FusedOptions(Dinov2Options):
    detector_steps: int | None = Field(default=None, ge=1)
    """The small detector's optimiser steps. The default is 7.5 for each image, from 200 to 1,200."""

    def for_quick_run(self) -> Self:
        return super().for_quick_run().at_most(detector_steps=FEWEST_STEPS)


class Fused(Detector):
    """dinov2 and the small Ultralytics detector together. They make different mistakes, so they beat either alone."""

    Options = FusedOptions
    example = {"size": 336}
    fit_processes = 2

    def detector_options(self) -> dict[str, Any]:
        return {
            "dinov2": {"dinov2": self.options.model_dump(include=set(Dinov2Options.model_fields))},
            "small": {"ultralytics": {"size": SMALL_SIDE}},
            "larger": {"ultralytics": {"size": LARGER_SIDE}},  # the same weights, on a larger mirror image
        }

    def prepare(self) -> None:
        for member in self.detectors.values():
            member.prepare()

    def fit_seconds(self, workload: Workload) -> float:
        both = [each.fit_seconds(workload) or 0 for each in (self.detectors["dinov2"], self._small(workload.images))]
        return float(max(both) if workload.cores >= self.fit_processes else sum(both))

    def predict_seconds(self, workload: Workload) -> float:
        return float(sum(member.predict_seconds(workload) for member in self.detectors.values()))

    def fingerprint(self) -> dict[str, Any]:
        return {**super().fingerprint(), "small": self.detectors["small"].fingerprint()}

    def _small(self, images: int) -> Detector:
        steps = self.options.detector_steps or int(np.clip(STEPS_AN_IMAGE * images, FEWEST_STEPS, MOST_STEPS))
        template = self.detectors["small"]
        small: Detector = type(template)(template.options.model_copy(update={"steps": steps}))
        small.classes, small.device, small.cores = self.classes, self.device, self.cores
        return small

    def fit(self, images: Sequence[Record], seed: int, folder: Path) -> None:
        small = self._small(len(images))
        for name in ("dinov2", "small"):
            (folder / name).mkdir()
        fit_dinov2 = partial(self.detectors["dinov2"].fit, images, seed, folder / "dinov2")
        fit_small = partial(small.fit, images, seed, folder / "small")
        if self.processes == 1 or self.device != "cpu":
            fit_dinov2()
            fit_small()
            return
        with ThreadPoolExecutor(1) as waiter:  # dinov2 stays here, where the folds share its features
            beside = waiter.submit(copy_context().run, run_isolated, fit_small)
            fit_dinov2()
            beside.result()

    def load(self, folder: Path) -> None:
        for name, member in self.detectors.items():
            member.load(folder / ("small" if name == "larger" else name))

    def predict(self, images: Sequence[np.ndarray]) -> list[Boxes]:
        members = self.detectors
        mirrored = members["larger"].predict([np.ascontiguousarray(image[:, ::-1]) for image in images])
        larger = [
            boxes.moved(boxes.xyxy[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (image.shape[1], 0) * 2)
            for boxes, image in zip(mirrored, images, strict=True)
        ]
        small = [fuse(views, (0.5, 0.5)) for views in zip(members["small"].predict(images), larger, strict=True)]
        pairs = zip(members["dinov2"].predict(images), small, strict=True)
        return [fuse(pair, (1 - SMALL_WEIGHT, SMALL_WEIGHT)) for pair in pairs]


def fuse(members: Sequence[Boxes], weights: Sequence[float]) -> Boxes:
    """Weighted box fusion. An object's score is the weighted mean of each member's best, which is 0 for a miss."""
    import torch
    from torchvision.ops import batched_nms, box_iou

    joined = Boxes.concatenate(members)
    member_of = np.repeat(np.arange(len(members)), [len(each) for each in members])
    xyxy, labels, scores = joined.xyxy, joined.labels, joined.column("scores")
    kept = batched_nms(torch.tensor(xyxy), torch.tensor(scores), torch.tensor(labels), SAME_OBJECT_IOU).numpy()
    overlaps = box_iou(torch.tensor(xyxy[kept]), torch.tensor(xyxy)).numpy() > SAME_OBJECT_IOU
    votes = overlaps * (labels[kept, None] == labels) * scores
    best = [votes[:, member_of == index].max(axis=1, initial=0) for index in range(len(members))]
    shares = votes**2 + np.eye(len(scores))[kept] * 1e-12  # a lone box with a score of 0 keeps its place
    return Boxes(shares @ xyxy / shares.sum(axis=1, keepdims=True), labels[kept], scores=np.dot(weights, best))
