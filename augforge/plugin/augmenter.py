"""Base classes for augmenters."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from augforge.boxes import Boxes
from augforge.plugin.draw import Draw
from augforge.plugin.options import Plugin
from augforge.sample import Sample

if TYPE_CHECKING:
    from torch import Tensor


class Augmenter(Plugin):
    """One step of a branch. The engine owns copies, `p`, batching, clipping, dropping and provenance."""

    def check_boxes(self) -> None:
        """Called before any work if the data has boxes. Raise OptionError if they would come out wrong."""


class Transform(Augmenter, ABC):
    @abstractmethod
    def apply(self, sample: Sample, draw: Draw) -> Sample:
        """Return the changed sample. Move every box with its pixels, even off the image."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Float RGB images from 0 to 1 on the run's device, and their boxes.

    A step is given one (N, 3, H, W) tensor. It may return a list of (3, H, W) tensors of mixed sizes.
    """

    images: "Tensor | Sequence[Tensor]"
    boxes: Sequence[Boxes | None]


class BatchTransform(Augmenter, ABC):
    @abstractmethod
    def apply(self, batch: Batch, draws: Sequence[Draw]) -> Batch:
        """Return the changed batch. Each image's choices must come from its own draw alone."""
