"""The one data type that passes between steps."""

from dataclasses import dataclass, replace

import numpy as np

from augforge.boxes import Boxes


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """An upright RGB uint8 image. `boxes` is empty for a known background and None if not annotated.

    The samples that a fit learns from also have a `name`: their path within their dataset.
    """

    image: np.ndarray
    boxes: Boxes | None = None
    label: int | None = None
    name: str = ""

    @property
    def width(self) -> int:
        return int(self.image.shape[1])

    @property
    def height(self) -> int:
        return int(self.image.shape[0])

    def copy(self) -> Sample:
        """With arrays of its own, which a step may change in place."""
        return replace(self, image=self.image.copy(), boxes=None if self.boxes is None else self.boxes.copy())

    def with_boxes(self, boxes: Boxes | None) -> Sample:
        return replace(self, boxes=boxes)

    def with_image(self, image: np.ndarray) -> Sample:
        """New pixels, for a change that moves nothing."""
        return replace(self, image=image)
