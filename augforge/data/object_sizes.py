"""How large a dataset's objects are beside its images, which sets the size of tiles and of a detector's input."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from augforge.data.records import Record


class TypicalSizes(NamedTuple):
    """Medians over the images that have objects, so that a few crowded ones do not decide them."""

    image_px: float  # its longer side
    object_px: float  # the square root of a box's area
    object_share: float  # the one over the other


def typical_sizes(images: Iterable[Record]) -> TypicalSizes | None:
    rows = []
    for image in images:
        if objects := image.boxes and image.boxes.without_crowd():
            side, own = max(image.width, image.height), np.median(np.sqrt(objects.sizes.prod(axis=1)))
            rows.append((side, own, own / side))
    return TypicalSizes(*np.median(rows, axis=0).tolist()) if rows else None
