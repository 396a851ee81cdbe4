"""Base classes for augmenters."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, final

import numpy as np

from augforge.boxes import Boxes
from augforge.interfaces.draw import Draw
from augforge.interfaces.options import Plugin
from augforge.interfaces.workload import Workload
from augforge.sample import Sample

if TYPE_CHECKING:
    from torch import Tensor


class Augmenter(Plugin):
    """One step of a branch. The engine owns copies, `p`, batching, clipping, dropping and provenance."""

    #: Whether it computes with torch on the run's device. If not, torch is never loaded for it.
    uses_device: ClassVar[bool] = False
    #: Whether it must stay out of the user's process, because its libraries change global state.
    isolated: ClassVar[bool] = False
    #: Whether it calls `draw.other_sample`. Its outputs then depend on the other training images too.
    mixes: ClassVar[bool] = False
    #: Whether it suits a data loader. If not, or if it is isolated,
    #: `augforge.transform` serves its branch from a built run.
    on_the_fly: ClassVar[bool] = True
    #: The optional fields of Boxes that it adds, such as "scores". The run gets a column for each.
    #: A step that copies objects from its fit sets the fields that those have on the instance, in `load`.
    adds_fields: tuple[str, ...] = ()
    #: The dataset's class names, which labels index, and the device. The engine sets both after __init__.
    classes: Sequence[str] = ()
    device: str = "cpu"

    def check_boxes(self) -> None:
        """Called before any work if the data has boxes. Raise OptionError if they would come out wrong."""

    def mirrors(self) -> bool:
        """Whether it may mirror objects. Keypoints whose pairs are not known are then refused before any work."""
        return False

    def output_seconds(self, workload: Workload) -> float | None:
        """About how long it takes for one output, on one core, for a run's plan. None is shown as unknown."""
        return None


class Transform(Augmenter, ABC):
    """Changes one sample at a time."""

    plugin_kind = "augmenter"

    @abstractmethod
    def apply(self, sample: Sample, draw: Draw) -> Sample:
        """Return the changed sample. Move every box with its pixels, even off the image."""


class DeferredTransform(Transform):
    """Moves the boxes first. As a branch's last step, it then makes pixels only for the draws that the policy keeps."""

    @abstractmethod
    def defer(self, sample: Sample, draw: Draw) -> tuple[Sample, Callable[[], np.ndarray]]:
        """The changed sample, of whose image only the shape counts, and a function that makes that image.

        Neither may write into the given sample, and the function may draw nothing.
        """

    @final
    def apply(self, sample: Sample, draw: Draw) -> Sample:
        result, render = self.defer(sample, draw)
        return result.with_image(render())


@dataclass(frozen=True, eq=False)
class Batch:
    """Float RGB images from 0 to 1 on the run's device, and their boxes.

    A step is given one (N, 3, H, W) tensor. It may return a list of (3, H, W) tensors of mixed sizes.
    """

    images: Tensor | Sequence[Tensor]
    boxes: Sequence[Boxes | None]


class BatchTransform(Augmenter, ABC):
    """Changes tensors, a batch at a time."""

    plugin_kind = "augmenter"
    uses_device = True

    @abstractmethod
    def apply(self, batch: Batch, draws: Sequence[Draw]) -> Batch:
        """Return the changed batch. Each image's choices must come from its own draw alone."""


class Sampler(Augmenter, ABC):
    """Makes samples that have no source. It can only be a branch's first step."""

    plugin_kind = "augmenter"

    @abstractmethod
    def sample(self, draws: Sequence[Draw]) -> Sequence[Sample]:
        """One sample for each draw. Leave `boxes` None unless every object in the picture has its box."""
