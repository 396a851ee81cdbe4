"""What a starting recipe says of polygons and keypoints."""

from typing import NamedTuple

from augforge.data.options import DataOptions
from augforge.data.records import Source
from augforge.data.tasks import Tasks
from augforge.errors import plural

MOSTLY = 0.8  # of the objects


class ShapePlan(NamedTuple):
    lines: list[str]  # under `data:`
    notes: list[str]
    can_flip: bool


def plan_shapes(source: Source, options: DataOptions) -> ShapePlan:
    annotated = [record.boxes for record in source.records() if record.boxes]
    if (skeleton := source.skeleton) and not skeleton.flip_idx:
        note = (
            "The recipe has no flip, as the data does not say which keypoints a mirror swaps. To add one, set "
            f"`flip_idx` to each one's mirror image, counting from 0: {', '.join(skeleton.names)}."
        )
        return ShapePlan([f"# flip_idx: {list(range(len(skeleton.names)))}  # if none of them swap"], [note], False)
    tasks = Tasks(source.records())
    objects = sum(len(boxes.without_crowd()) for boxes in annotated)
    segmented = tasks.counts().get("segment", 0)
    if not options.task and tasks.own() == "detect" and objects > segmented >= MOSTLY * objects:
        note = (
            f"Most images mix polygons with plain boxes ({objects - segmented:,} of {plural(objects, 'object')}). "
            "`task: segment` takes each such box for its object's polygon. Without it, exports hold boxes alone."
        )
        return ShapePlan(["task: segment"], [note], True)
    return ShapePlan([], [], True)
