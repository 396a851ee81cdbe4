"""The plugin. torch is imported on first use."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field

from augforge.plugin import Boxes, Detector, OptionError, Options, Record, Workload, hub_weights

if TYPE_CHECKING:
    from augforge.steps.dinov2.backbone import Backbone
    from augforge.steps.dinov2.examples import Examples

REPOSITORY = "timm/vit_small_patch14_dinov2.lvd142m"
WEIGHTS_FILE = "heads.safetensors"
FEATURES_S, STEP_S, PREDICT_S = 40, 0.2, 1  # the features are a share of those that the folds have in common


class Dinov2Options(Options):
    size: int | None = Field(default=None, ge=56, le=896, multiple_of=14)
    """The image's longer side in pixels. The default is 224 to 448, by the size of the labelled objects."""
    steps: int = Field(default=500, ge=20)
    """Optimiser steps for each of the two heads."""

    def for_quick_run(self) -> Self:
        return self.at_most(steps=200)


class Dinov2(Detector):
    """Two small heads on a frozen DINOv2. It is slow to predict, and learns much from few images."""

    Options = Dinov2Options
    libraries = ("torch", "torchvision", "timm")
    example = {"size": 336}
    _examples: Examples | None = None

    def prepare(self) -> None:
        hub_weights(REPOSITORY)

    def fit_seconds(self, workload: Workload) -> float:
        return FEATURES_S + self.options.steps * STEP_S

    def predict_seconds(self, workload: Workload) -> float:
        return PREDICT_S

    @cached_property
    def backbone(self) -> Backbone:
        from augforge.steps.dinov2.backbone import Backbone

        return Backbone(REPOSITORY, self.device)

    def fit(self, images: Sequence[Record], seed: int, folder: Path) -> None:
        from augforge.steps.dinov2 import model
        from augforge.steps.dinov2.examples import Examples

        if not any(image.boxes for image in images):
            raise OptionError("dinov2 needs at least one box to learn from.")
        if self._examples is None or self._examples.seed != seed:  # kept, so that a fold costs only its heads
            self._examples = Examples(self.backbone, seed)
        options = self.options
        model.fit(self._examples, images, len(self.classes), options.size, options.steps, folder / WEIGHTS_FILE)

    def load(self, folder: Path) -> None:
        from augforge.steps.dinov2 import model

        self.model = model.load(len(self.classes), folder / WEIGHTS_FILE, self.device)

    def predict(self, images: Sequence[np.ndarray]) -> list[Boxes]:
        return [self.model.predict(self.backbone, image) for image in images]
