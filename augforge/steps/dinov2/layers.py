"""What the two heads share: a layer, feature-space augmentation and the training loop."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from augforge.plugin import progress

LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.05
DROPOUT = 0.2


def conv_block(inputs: int, outputs: int, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.GroupNorm(8, outputs), nn.SiLU())


def kept_channels(count: int, channels: int, training: bool) -> Tensor:
    """Factors for channel dropout. They are drawn on the CPU, so that every device gets the same ones."""
    return (torch.rand(count, channels) > DROPOUT) / (1 - DROPOUT) if training else torch.ones(count, channels)


@dataclass(frozen=True)
class Symmetry:
    """Flips, and then a transposition. Applied to cached features, they are augmentation that costs nothing."""

    flip_x: bool = False
    flip_y: bool = False
    transpose: bool = False

    @classmethod
    def random(cls) -> Symmetry:
        return cls(*(torch.rand(3) < 0.5).tolist())

    def maps(self, maps: Tensor, y: int = -2, x: int = -1) -> Tensor:
        maps = maps.flip([x] * self.flip_x + [y] * self.flip_y)
        return maps.transpose(y, x) if self.transpose else maps

    def sides(self, values: Tensor) -> Tensor:
        """For a last axis of left, top, right and bottom."""
        (left, right), (top, bottom) = (2, 0) if self.flip_x else (0, 2), (3, 1) if self.flip_y else (1, 3)
        return values[..., [top, left, bottom, right] if self.transpose else [left, top, right, bottom]]

    def boxes(self, xyxy: Tensor) -> Tensor:
        """For corners from 0 to 1."""
        margins = self.sides(torch.cat([xyxy[..., :2], 1 - xyxy[..., 2:]], dim=-1))
        return torch.cat([margins[..., :2], 1 - margins[..., 2:]], dim=-1)


# Test-time augmentation. Each is its own inverse.
FLIPS = [Symmetry(flip_x, flip_y) for flip_x in (False, True) for flip_y in (False, True)]


def train(head: nn.Module, loss: Callable[[], Tensor], steps: int, max_norm: float, title: str) -> None:
    optimiser = torch.optim.AdamW(head.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=steps, pct_start=0.1)
    with progress(title, steps, "steps") as advance:
        for _ in range(steps):
            optimiser.zero_grad()
            loss().backward()
            nn.utils.clip_grad_norm_(head.parameters(), max_norm, error_if_nonfinite=True)
            optimiser.step()
            schedule.step()
            advance(1)
