"""Write a dataset for another trainer."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from augforge.data.destination import writing_to
from augforge.data.names import safe_names
from augforge.data.options import TaskName
from augforge.data.problems import Problems
from augforge.data.records import Record, Source
from augforge.data.tasks import SHAPES, Tasks, for_task
from augforge.data.tree import basename, stem
from augforge.data.videos import video_of, videos_in
from augforge.data.writers.base import Writer
from augforge.errors import UserError, plural
from augforge.images import portable
from augforge.interfaces.registry import Registry
from augforge.progress import progress

Reason = Literal["rejected", "not_annotated", "crowd", "no_shape", "leaked"]
REASONS: dict[Reason, str] = {
    "rejected": "tagged reject",
    "not_annotated": 'not annotated: no label would teach "nothing here"',
    "crowd": "with a crowd region, which this format would turn into background. coco and imagefolder keep them",
    "no_shape": "with an object that lacks the shape that this task needs. --task detect keeps them, as boxes",
    "leaked": "held out, with a near-duplicate in train. --keep-leaked keeps them",
}


@dataclass
class Exported:
    path: Path  # what to give to a trainer
    images: dict[str, int]
    boxes: dict[str, int]  # crowd regions are not counted
    left_out: Counter[Reason]
    leaks_kept: int
    notes: list[str]
    task: TaskName


class ExportedImage(NamedTuple):
    split: str
    number: int
    stem: str
    record: Record


def exported_images(source: Source) -> list[ExportedImage]:
    """Every image is numbered and named, written or not, so that predictions on any export can be traced back."""
    places = [
        (split, *each) for split, records in source.splits.items() for each in zip(_ids(records), records, strict=True)
    ]
    names = safe_names(map(_name, records := source.records(), videos_in(source, records), strict=True))
    return [ExportedImage(*place[:2], name, place[2]) for place, name in zip(places, names, strict=True)]


def _ids(records: Sequence[Record]) -> Sequence[int]:
    """The data's own, as in a COCO file, or else counted from 1."""
    own = [key for record in records if isinstance(key := record.columns.get("image_id"), int)]
    return own if len(set(own)) == len(records) else range(1, len(records) + 1)


def export(
    source: Source,
    writer: Writer,
    folder: Path,
    drop_leaked: bool | None = None,
    rejected: Container[tuple[str, str]] = (),
    task: TaskName | None = None,
) -> Exported:
    """`rejected` holds the ids and digests of a run's rows that were rejected in review.

    Unless `drop_leaked` says otherwise, a run loses its leaked images, as in its checks, and a dataset stays whole.
    The default `task` is the data's own, if the format can hold it.
    """
    writer.classes, has_boxes = source.classes, source.has_boxes
    tasks = Tasks(source.records())
    writer.task, notes = _chosen_task(task, tasks, writer, source.name)
    writer.prepare()
    if writer.needs_boxes and not has_boxes:
        raise UserError(f"{source.name} has no boxes, which {writer.plugin_name} needs. Use --format imagefolder.")
    if drop_leaked is None:
        drop_leaked = any(record.provenance for record in source.records())

    def reason_to_leave_out(record: Record) -> Reason | None:
        if (record.row_id, record.digest) in rejected:
            return "rejected"
        if has_boxes and record.boxes is None and (writer.needs_boxes or record.label is None):
            return "not_annotated"
        if record.boxes and record.boxes.has_crowd and not writer.holds_crowd:
            return "crowd"
        if not tasks.is_complete(record.boxes, writer.task):
            return "no_shape"
        return "leaked" if drop_leaked and record.leaked else None

    reasons = {record: reason_to_leave_out(record) for record in source.records()}
    left_out: Counter[Reason] = Counter(reason for reason in reasons.values() if reason)
    chosen = [each for each in exported_images(source) if not reasons[each.record]]
    if not chosen:
        raise UserError("\n".join(["no image is left to export.", *describe_left_out(left_out)]))
    splits = _write(chosen, writer, folder)
    return Exported(
        path=folder / writer.main_file,
        images={split: len(records) for split, records in splits.items()},
        boxes={
            split: sum(len(record.boxes.without_crowd()) for record in records.values() if record.boxes)
            for split, records in splits.items()
        },
        left_out=left_out,
        leaks_kept=sum(each.record.leaked for each in chosen),
        notes=[*notes, *writer.notes(splits)],
        task=writer.task,
    )


def _chosen_task(asked: TaskName | None, tasks: Tasks, writer: Writer, name: str) -> tuple[TaskName, list[str]]:
    """With what to tell the user of it."""
    counts = tasks.counts()
    if asked and asked not in writer.tasks:
        raise UserError(
            f"{writer.plugin_name} cannot hold {SHAPES.get(asked, 'boxes alone')}. Use --format yolo or coco."
        )
    if asked in SHAPES and asked not in counts and not (asked == "obb" and "segment" in counts):
        hint = " The step `segment` makes them from boxes." if asked == "segment" else ""
        raise UserError(f"{name} has no {SHAPES[asked]}, which --task {asked} needs.{hint}")
    if asked:
        return asked, []
    if (own := tasks.own()) != "detect" and own in writer.tasks:
        return own, []
    return "detect", [
        f"the {SHAPES[task]} of {plural(count, 'object')} are not written, as "
        + (
            f"most images have objects without them. `--task {task}` writes the other images."
            if task in writer.tasks
            else f"{writer.plugin_name} cannot hold them."
        )
        for task, count in counts.items()
    ]


def describe_left_out(left_out: Counter[Reason]) -> list[str]:
    return [f"Left out {plural(left_out[key], 'image')} {words}." for key, words in REASONS.items() if left_out[key]]


def _write(chosen: list[ExportedImage], writer: Writer, folder: Path) -> dict[str, dict[str, Record]]:
    """Returns each split's records, by the path that their image got."""
    splits: dict[str, dict[str, Record]] = {}
    writer.image_ids = numbers = dict[str, int]()
    with writing_to(folder) as destination, progress("Exporting", len(chosen)) as advance:
        for split, number, name, whole in chosen:
            record = replace(whole, boxes=whole.boxes and for_task(whole.boxes, writer.task))
            data, suffix = portable(record.read())
            path = f"{writer.image_folder(split, record)}/{name}{suffix}"
            destination.write(path, data)
            splits.setdefault(split, {})[path], numbers[path] = record, number
            advance(1)
        for path, content in writer.annotations(splits):
            destination.write(path, content.encode() if isinstance(content, str) else content)
    return splits


def _name(record: Record, video: str | None) -> str:
    """A run's rows are named after their source and branch."""
    path = record.original_id
    name = stem(path)
    if video and not video_of(basename(path)):  # only its folder, which is not kept, names it
        name = f"{video}_{name}"
    branch = record.provenance.branch if record.provenance else "original"
    return name if branch == "original" else f"{name}_{branch}"


def export_records(splits: Mapping[str, Sequence[Record]], classes: Sequence[str], format: str, folder: Path) -> Path:
    """Their boxes, in any installed format. Returns what to give a trainer."""
    source = Source("the images", "", list(classes), {name: list(each) for name, each in splits.items()}, Problems())
    return export(source, Registry().find("writer", format).build(), folder, drop_leaked=False, task="detect").path
