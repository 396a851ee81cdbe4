"""The options that both GANs share."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from augforge.plugin import Options


class TrainConfig(Options):
    default_steps: ClassVar[int]

    steps: int | None = Field(default=None, ge=1)
    """Optimiser steps. They take the place of epochs."""
    epochs: int | None = Field(default=None, ge=1)
    """Passes over the training pictures."""
    batch: int

    def for_quick_run(self) -> Self:
        if self.epochs and not self.steps:
            return self.at_most(epochs=math.ceil(self.epochs / 4))
        return self.at_most(steps=math.ceil((self.steps or self.default_steps) / 4))

    def total(self, images: int) -> int:
        return self.steps or (self.epochs * math.ceil(images / self.batch) if self.epochs else self.default_steps)


class GanOptions(Options):
    #: What each preset changes. The recipe's own values win over it.
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    weights: str | None = None
    """An earlier fit, in place of training: a folder under a run's fits/, or a Hub id. It brings its own settings."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not (preset := cls.presets.get(str(given.get("preset")))):
            return given
        train = given.get("train") or {}
        return {**preset, **given, "train": {**preset["train"], **train} if isinstance(train, dict) else train}
