"""Apply the box policy to an output: which boxes it keeps, and when it must be drawn again."""

from dataclasses import dataclass

from augforge.boxes import Boxes
from augforge.data.box_policy import BoxPolicy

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
    if not (keep := policy.keeps(before, after)).all():
        if policy.plainly_shown(after)[~keep].any():
            return None
        after = after[keep]
    if before and not after:
        return None
    dropped = set(before.ids.tolist() if before else ()) - set(after.ids.tolist())
    return FilterResult(after, int((after.visible < FULLY_VISIBLE).sum()), len(dropped))
