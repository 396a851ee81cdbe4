"""A dataset's images without their labels, to learn from or to compare with."""

from dataclasses import replace
from pathlib import Path

from augforge.data.load import sample_of
from augforge.data.locate import read_dataset
from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.records import Entry, Reading, Source
from augforge.data.settle import settle
from augforge.data.tree import split_of_folder
from augforge.errors import UserError


def path_and_split(name: str) -> tuple[str, str | None]:
    """`runs/demo:validation` names one split of a dataset."""
    path, _, word = name.rpartition(":")
    split = split_of_folder(word) if path and not Path(name).exists() else None
    return path if split else name, split


def image_set(name: str) -> Source:
    """A dataset's images, or one split's, without their labels."""
    path, split = path_and_split(name)
    problems = Problems()
    options = DatasetOptions(path=path)
    chosen, reading = read_dataset(options, Problems(), labels=False)
    entries = [
        Entry(each.id, each.path, each.where, each.split) for each in reading.entries if split in (None, each.split)
    ]
    if not entries:
        raise UserError(f"{name}: no images were found in it.")
    splits = settle(Reading(entries), problems, name)
    problems.raise_errors("Fix or remove them.")
    return Source(name, chosen, [], splits, problems, [reading.keep_alive])


def outside_images(name: str, limit: int | None, seed: int) -> Source:
    """Images for a step to learn from. A dataset's held-out splits are used only when one is named."""
    source = image_set(name)
    records = source.splits.get("train") or source.records()
    return replace(source, splits={"train": sample_of(records, limit, seed)})
