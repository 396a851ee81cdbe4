"""Give the data that a run is built from the labels in that run's review. The user's files are only read."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from augforge.data.footage import describe_left_out, outside_frames
from augforge.data.records import Record, Source
from augforge.data.split_options import SplitOptions
from augforge.data.splits import mark_groups
from augforge.engine.labels import Labels
from augforge.engine.review import FILE, Correction, Review
from augforge.errors import UserError, plural
from augforge.images import probe
from augforge.interfaces.draw import OUTSIDE
from augforge.progress import say
from augforge.recipe.load import Recipe
from augforge.seeds import digest


@dataclass(frozen=True)
class Reviewed:
    #: The training images that had no labels until they were reviewed.
    frames: Sequence[Record] = ()
    #: Those whose labels no step may learn from.
    rejected: Collection[Record] = ()
    #: For `run.json`: each corrected image's name and digest, and the labels that the data gives it.
    applied: list[dict[str, Any]] = field(default_factory=list)


NOT_REVIEWED = Reviewed()


def apply_review(source: Source, recipe: Recipe, folder: Path) -> Reviewed:
    """Changes the source's records, and adds the reviewed frames from outside the data to its first split."""
    review = Review.read(folder).in_classes(source.classes, recipe.data.classes)
    usable = {key: each for key, each in review.corrections.items() if each.labels.classes.issubset(source.classes)}
    train = next(iter(source.splits.values()))
    if outside := _outside_frames(source, len(train), review, usable.values(), recipe.data.split):
        train += outside
        mark_groups(source, recipe.data.split)
    frames = [
        record for record in train if (each := usable.get(record.digest)) and (each.frame or not record.annotated)
    ]
    applied, skeleton = [], source.skeleton
    for record in (record for record in source.records() if record.digest in usable):
        before = asdict(Labels.of_boxes(record.boxes, source.classes, record.label))
        applied.append({"name": record.id, "digest": record.digest, "before": before})
        usable[record.digest].labels.give_to(record, source.classes, skeleton)
    if applied:
        new = f", {len(frames):,} of them new training images" if frames else ""
        say(f"Labels from {folder / FILE} are used for {plural(len(applied), 'image')}{new}.")
    unusable = review.corrections.keys() - usable.keys()
    if unknown := {name for key in unusable for name in review.corrections[key].labels.classes} - set(source.classes):
        say(
            f"warning: {folder / FILE} has classes that the data lacks ({', '.join(sorted(unknown))}). "
            f"Exports and checks go without those images ({len(unusable):,})."
        )
    rejected = {each for each in train if each.digest in unusable or review.rejects((each.id, each.digest))}
    return Reviewed(frames, rejected, applied)


def _outside_frames(
    source: Source, training: int, review: Review, corrections: Collection[Correction], split: SplitOptions | None
) -> list[Record]:
    """Not annotated yet. The held-out images may have changed since the review, so they are kept apart again."""
    known = {record.digest for record in source.records()}
    records = [
        _kept_frame(review, each.source, each.digest)
        for each in corrections
        if each.frame and each.source and each.source.startswith(OUTSIDE) and each.digest not in known
    ]
    if not records:
        return []
    records.sort(key=lambda record: record.id)
    footage = [replace(record, id=record.id.removeprefix(OUTSIDE)) for record in records]
    held_out = source.records()[training:]
    held_out += [replace(tile, frame=None) for tile in held_out if tile.frame]  # a reviewed tile's frame is not kept
    frames = outside_frames(replace(source, splits={"train": footage}), source, held_out, split)
    if left_out := describe_left_out(frames.left_out()):
        say(f"note: of the reviewed frames, left out {left_out}.")
    kept = {record.digest for record in frames.kept}
    return [record for record in records if record.digest in kept]


def _kept_frame(review: Review, name: str, key: str) -> Record:
    path = review.kept(key)
    if not path.is_file() or digest(data := path.read_bytes()) != key:
        raise UserError(
            f"{path}, the reviewed frame {name}, is missing or damaged. Put it back, or remove its entry from {FILE}."
        )
    found = probe(data)
    return Record(name, str(path.resolve()), key, found.width, found.height, None, None, found.thumbnail)
