"""The Ultralytics detector's options, and a training's settings once the device is known."""

from dataclasses import dataclass
from typing import Self

from pydantic import Field

from augforge.plugin import Options

DEFAULT_MODEL = "mobilenet"
CPU_BUDGET = {"size": 192, "batch": 16, "steps": 1200}
GPU_BUDGET = {"size": 416, "batch": 16, "steps": 4000}


class UltralyticsOptions(Options):
    model: str = DEFAULT_MODEL
    """mobilenet is Ultralytics' detector on an ImageNet backbone. Or any Ultralytics .pt file or .yaml."""
    size: int | None = Field(default=None, ge=64, le=2048, multiple_of=32)
    """Image side in pixels: 192 on a CPU, 416 on a GPU. A check takes up to twice that for small objects."""
    batch: int | None = Field(default=None, ge=2)
    """Images a step: 16, or down to 4 where small objects have raised the size."""
    steps: int | None = Field(default=None, ge=1)
    """Optimiser steps, the same in every arm: 1,200 on a CPU, 4,000 on a GPU."""
    lr: float = Field(default=2e-3, gt=0, le=1)
    """AdamW's peak learning rate."""
    online_augmentation: bool = True
    """Ultralytics' own mosaic, flips, scaling and colour shifts, in every arm or in none."""

    def for_quick_run(self) -> Self:
        return self.at_most(steps=CPU_BUDGET["steps"] // 3)


@dataclass(frozen=True)
class TrainConfig:
    model: str
    class_count: int
    size: int
    batch: int
    steps: int
    lr: float
    online_augmentation: bool
    device: str
    loader_processes: int = 0
