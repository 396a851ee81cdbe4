"""A dataset's images without their labels, to learn from or to compare with."""

from dataclasses import replace
from pathlib import Path

from augforge.data.links import without_secrets
from augforge.data.load import sample_of
from augforge.data.locate import read_dataset
from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.records import Entry, Source
from augforge.data.tree import split_of_folder, split_of_path
from augforge.data.validate import validate
from augforge.errors import UserError


def path_and_split(name: str) -> tuple[str, str | None]:
    """`runs/demo:validation` names one split of a dataset."""
    path, _, word = name.rpartition(":")
    split = split_of_folder(word) if path and not Path(name).exists() else None
    return path if split else name, split


def image_set(name: str) -> Source:
    """A dataset's images, or one split's, without their labels."""
    path, split = path_and_split(name)
    name, problems = without_secrets(name), Problems()
    options = DatasetOptions(path=path)
    chosen, reading = read_dataset(options, Problems(), labels=False)
    entries = [Entry(each.id, each.path, each.where, each.split) for each in reading.entries]
    if chosen == "images":
        entries = _in_annotated_splits(entries, path, split)
    reading = replace(reading, entries=[entry for entry in entries if split in (None, entry.split)], classes=[])
    if not reading.entries:
        raise UserError(f"{name}: no images were found in it.")
    splits = validate(reading, problems, name)
    problems.raise_errors("Fix or remove them.")
    return Source(name, chosen, [], splits, problems, [reading.keep_alive], reading.credits)


def _in_annotated_splits(entries: list[Entry], path: str, split: str | None) -> list[Entry]:
    """Splits may be given by list files, by the annotation files' names or by a column, and not by folders."""
    # These options only keep the readers from asking about labels, which are not wanted here.
    options = DatasetOptions(path=path, yolo_rows="box", rotation="ignore", task="detect", classes={"*": "object"})
    try:
        chosen, annotated = read_dataset(options, Problems())
    except UserError as error:
        if split is None or any(split_of_path(entry.id) == split for entry in entries):
            return entries
        raise UserError(
            f"{options.name}: no folder holds its {split} split, and its labels cannot be read: {error}"
        ) from error
    if chosen in ("images", "classes"):
        return entries
    splits = {entry.path: entry.split for entry in reversed(annotated.entries) if split in (None, entry.split)}
    kept = [entry for entry in entries if split is None or entry.path in splits]
    return [replace(entry, split=splits.get(entry.path, entry.split)) for entry in kept]


def outside_images(name: str, limit: int | None, seed: int) -> Source:
    """Images for a step to learn from. A dataset's held-out splits are used only when one is named."""
    source = image_set(name)
    records = source.splits.get("train") or source.records()
    return replace(source, splits={"train": sample_of(records, limit, seed)})
