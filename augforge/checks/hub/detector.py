"""The plugin. torch and transformers are imported on first use."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field

from augforge.plugin import (
    Boxes,
    Detector,
    MissingExtra,
    OptionError,
    Options,
    Record,
    Workload,
    digest,
    hub_weights,
    version_of,
)

FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
FORWARD_S = 1.5  # a megapixel, for DETR


class TransformersOptions(Options):
    model: str = "facebook/detr-resnet-50"
    """A Hub id or a folder, with safetensors weights. Code in its repository is never run."""
    size: int = Field(default=480, ge=32, le=2048, multiple_of=32)
    """Image side in pixels."""
    batch: int = Field(default=8, ge=2)
    """Images a step."""
    steps: int = Field(default=2000, ge=1)
    """Optimiser steps, the same in every arm. The default is meant for a GPU."""
    lr: float = Field(default=1e-4, gt=0, le=1)
    """AdamW's peak learning rate. The backbone gets a tenth."""
    online_augmentation: bool = True
    """Mirror half of the images, in every arm or in none."""

    def for_quick_run(self) -> Self:
        return self.at_most(steps=500)


class Transformers(Detector):
    """Fine-tunes an object-detection model from the Hugging Face Hub, such as DETR or RT-DETR."""

    Options = TransformersOptions
    libraries = ("torch",)
    example = {"model": "facebook/detr-resnet-50", "steps": 2000}

    def __init__(self, options: TransformersOptions) -> None:
        super().__init__(options)
        path = Path(options.model).expanduser()
        self.local = path.resolve() if path.is_dir() else None  # a worker may have another working directory

    def pretrained(self) -> Path:
        return self.local or [hub_weights(self.options.model, file) for file in FILES][-1].parent

    def prepare(self) -> None:
        if not find_spec("transformers"):
            raise MissingExtra("transformers")
        if missing := [file for file in FILES if not (self.pretrained() / file).is_file()]:
            raise OptionError(f"the folder has no {' or '.join(missing)}.", ("model",))

    def fit_seconds(self, workload: Workload) -> float:
        return 3 * self.options.steps * self.options.batch * self.predict_seconds(workload)  # with the backward pass

    def predict_seconds(self, workload: Workload) -> float:
        return self.options.size**2 / 1e6 * FORWARD_S

    def fingerprint(self) -> dict[str, Any]:
        content = digest(b"".join((self.pretrained() / file).read_bytes() for file in FILES))
        return {**super().fingerprint(), "weights": content, "transformers": version_of("transformers")}

    def fit(self, images: Sequence[Record], seed: int, folder: Path) -> None:
        from augforge.checks.hub.model import fine_tune

        fine_tune(self.pretrained(), self.options, self.classes, images, seed, self.device, folder)

    def load(self, folder: Path) -> None:
        from augforge.checks.hub.model import Model

        self.model = Model(folder, self.options.size, self.device)

    def predict(self, images: Sequence[np.ndarray]) -> list[Boxes]:
        return self.model.predict(images)
