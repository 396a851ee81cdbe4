"""The one box policy: which boxes an output keeps, and when it must be drawn again."""

from dataclasses import dataclass

import numpy as np

from augforge.boxes import Boxes
from augforge.recipe.schema import BoxPolicy

FULLY_VISIBLE = 0.9999


@dataclass(frozen=True, slots=True)
class FilterResult:
    boxes: Boxes | None
    clipped: int = 0
    dropped: int = 0


def filter_boxes(before: Boxes | None, after: Boxes | None, policy: BoxPolicy) -> FilterResult | None:
    """The boxes to keep, or None if the draw must be made again."""
    if after is None or not (before or after):
        return FilterResult(after)
    sides = after.sizes.min(axis=1)
    # A box that was tiny in the source is the user's label, not a remnant, until something shrinks it.
    given = dict(zip(before.ids.tolist(), before.sizes.min(axis=1).tolist(), strict=True)) if before else {}
    floor = np.array([min(policy.min_size, given.get(key, np.inf) - 1e-3) for key in after.ids.tolist()])
    keep = (after.visible >= policy.min_visible) & (sides >= floor) & (sides > 0)
    if not keep.all():
        if (sides[~keep] >= policy.plain_size).any():
            return None  # that object would show without a box
        after = after[keep]
    if before and not after:
        return None
    return FilterResult(after, int((after.visible < FULLY_VISIBLE).sum()), len(given.keys() - set(after.ids.tolist())))
