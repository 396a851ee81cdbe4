"""Other real images, for a check to compare with."""

from dataclasses import replace

from augforge.data.load import load
from augforge.data.options import DataOptions
from augforge.data.records import Source
from augforge.data.splits import mark_groups
from augforge.data.unlabelled import image_set, path_and_split


def read_images(name: str, labels: bool = False) -> Source:
    """Any dataset, or DATA:SPLIT, with its near-duplicates grouped."""
    if labels:
        path, split = path_and_split(name)
        source = load(DataOptions(path=path))
        return replace(source, splits={split: source.splits.get(split, [])}) if split else source
    mark_groups(source := image_set(name), None)
    return source
