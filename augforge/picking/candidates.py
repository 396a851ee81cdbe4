"""The images that `pick` may choose from: never a held-out one, its near-duplicate, or footage from beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from augforge.data.footage import (
    Frames,
    describe_left_out,
    holds_video,
    outside_frames,
    read_footage,
    unannotated_frames,
)
from augforge.data.load import load, sample_of
from augforge.data.options import DataOptions
from augforge.data.records import Record
from augforge.engine.frames import unreviewed_frames
from augforge.engine.run import StoredRun
from augforge.engine.table import SOURCES
from augforge.errors import UserError
from augforge.images import decode
from augforge.interfaces.draw import OUTSIDE
from augforge.progress import say
from augforge.seeds import digest

MOST_LABELLED = 2000


@dataclass
class Candidates:
    """`labelled` are the images that have labels already. Only a run gives boxes and priorities."""

    records: list[Record]
    labelled: list[Record] = field(default_factory=list)
    priorities: list[float] | None = None
    classes: Sequence[str] = ()
    keep_alive: object = None


def from_run(run: StoredRun, folder: Path) -> Candidates:
    """Its model-labelled frames that nobody has reviewed. Their files are written in `folder`."""

    def stored(name: str, data: bytes) -> Record:
        (path := folder / digest(data)).write_bytes(data)
        return Record(name, str(path), path.name, 0, 0, None, None)

    found = Candidates([], [], priorities := [], run.classes)
    for frame in unreviewed_frames(run):
        found.records.append(replace(stored(frame.name, frame.image), boxes=frame.boxes))
        priorities.append(frame.review_priority)
    if not found.records:
        raise UserError(f"{run.path} has no model-labelled frame left to review. Pick from footage, or a dataset.")
    rows = (row for row in run.rows(SOURCES, ["source_id", "image", "objects"]) if row["objects"] is not None)
    found.labelled = sample_of([stored(row["source_id"], row["image"]["bytes"]) for row in rows], MOST_LABELLED, 0)
    return found


def with_size(record: Record) -> Record:
    height, width, _ = decode(record.read()).shape
    return replace(record, width=width, height=height)


def from_data(options: DataOptions, seed: int, footage: str | None, every_s: float | None) -> Candidates:
    """From `footage`, or else from the data's own training images. Only whether an image has labels is read."""
    if not footage and options.path and (every_s or holds_video(options.path)):
        frames = read_footage(options.path, every_s)
        return Candidates(frames.records(), keep_alive=frames)
    if "unlabelled" not in options.model_fields_set:
        options = options.model_copy(update={"unlabelled": "unknown"})
    source = load(options, seed)
    train = source.splits.get("train", [])
    held_out = [record for split, records in source.splits.items() if split != "train" for record in records]
    labelled, outside = [record for record in train if record.annotated], None
    if footage:
        found = outside_frames(outside := read_footage(footage, every_s), source, held_out, options.split)
        found = found.without_labelled(source, train)
    else:
        if len(labelled) == len(train):  # such as to choose which to check, or to try how few labels would do
            say("note: every training image has labels, so all are candidates.")
            train, labelled = [replace(record, boxes=None, label=None) for record in train], []
        found = unannotated_frames(source, train, held_out)
    return Candidates(_kept(found), sample_of(labelled, MOST_LABELLED, seed), keep_alive=(source, outside))


def _kept(frames: Frames) -> list[Record]:
    if left_out := describe_left_out(frames.left_out()):
        say(f"Left out {left_out}.")
    if not frames.kept:
        raise UserError("there is nothing to pick from: labelled and held-out images are never picked.")
    return [
        replace(each, id=each.id.partition("/")[2]) if each.id.startswith(OUTSIDE) else each for each in frames.kept
    ]
