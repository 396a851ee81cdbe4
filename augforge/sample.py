"""The one data type that passes between steps."""

from dataclasses import dataclass, replace

import numpy as np

from augforge.boxes import Boxes


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """An upright RGB uint8 picture. `boxes` is empty for a known background and None if not annotated.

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

    def with_image(self, image: np.ndarray) -> "Sample":
        """New pixels, for a change that moves nothing."""
        return replace(self, image=image)
