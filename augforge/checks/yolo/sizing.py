"""The detector's image size for small objects, at no more pixels a step than its budget has."""

import math
from collections.abc import Mapping, Sequence

from augforge.plugin import Record, typical_sizes

OBJECT_PX = 12  # one and a half cells of the finest feature map
STRIDE = 32
SMALLEST_BATCH = 4


def size_and_batch(images: Sequence[Record], budget: Mapping[str, int], batch: int | None) -> dict[str, int] | None:
    """None if the budget's own size will do. `batch` is the user's."""
    if not (sizes := typical_sizes(images)):
        return None
    pixels = budget["size"] ** 2 * budget["batch"]
    wanted = math.ceil(min(OBJECT_PX / sizes.object_share, sizes.image_px) / STRIDE)  # enlarging adds no detail
    size = STRIDE * min(wanted, math.isqrt(pixels // max(batch or 0, SMALLEST_BATCH)) // STRIDE)
    return {"size": size, "batch": batch or pixels // size**2} if size > budget["size"] else None
