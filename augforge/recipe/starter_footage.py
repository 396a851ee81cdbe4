"""The branches that a starting recipe gets where there are unlabelled frames to learn from."""

from dataclasses import dataclass, field

from augforge.data.footage import Frames, describe_left_out, outside_frames, read_footage, unannotated_frames
from augforge.data.names import quoted
from augforge.data.records import Record, Source
from augforge.data.split_options import SplitOptions
from augforge.errors import UserError, plural

MIN_UNANNOTATED = 0.25  # of the training split; fewer are not worth a teacher's minutes and its mistakes


@dataclass
class FootagePlan:
    frames: int = 0
    notes: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)  # for the `branches:` section


def plan_footage(
    source: Source, splits: dict[str, list[Record]], split: SplitOptions | None, path: str | None
) -> FootagePlan:
    """`splits` are those that the recipe's `split` will give, the training split first. `path` is `--footage`."""
    train, *others = splits.values()
    held_out, plan = [record for records in others for record in records], FootagePlan()
    if not any(record.boxes for record in train):
        if path:
            raise UserError(
                f"--footage is labelled by a detector that learns from your boxes, and {source.name} has none to "
                "train on. Draw boxes on some images first, or leave --footage out."
            )
        return plan
    unannotated = unannotated_frames(source, train, held_out)
    if len(unannotated.kept) >= MIN_UNANNOTATED * len(train):
        _add(plan, unannotated, "the unannotated training images", "{annotated: false}")
    if path:
        outside = outside_frames(read_footage(path), source, held_out, split)
        if not outside.kept:
            raise UserError(
                f"--footage: nothing in {path} can be trained on, as it holds only "
                f"{describe_left_out(outside.left_out())}. Give other footage."
            )
        _add(plan, outside.without_labelled(source, train), path, quoted(path))
    return plan


def _add(plan: FootagePlan, frames: Frames, what: str, source: str) -> None:
    if frames.kept:
        name = "more" if plan.lines else "footage"
        plan.frames += len(frames.kept)
        plan.notes.append(f"The branch `{name}` has a model label {plural(len(frames.kept), 'frame')} from {what}.")
        plan.lines += [
            f"  {name}:",
            f"    source: {source}",
            "    steps: [pseudo_label]  # a teacher learns from your boxes, and labels these frames",
        ]
    if left_out := describe_left_out(frames.left_out()):
        plan.notes.append(f"Of {what}, the recipe leaves out {left_out}.")
