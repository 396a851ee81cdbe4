"""What plugins are told about a run before it is built."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from augforge.errors import OptionError, suggest


def class_indices(names: Sequence[str], classes: Sequence[str]) -> list[int]:
    """The numbers of the classes that an option called `classes` names. Raises OptionError for an unknown one."""
    for name in names:
        if name not in classes:
            raise OptionError(f'no class "{name}".{suggest(name, classes)}', ("classes",))
    return sorted({classes.index(name) for name in names})


@dataclass(frozen=True)
class Outline:
    """What a run will hold, known before it is built.

    `splits` counts the source images that did not leak, and `labelled` those of them with a box or a label.
    """

    splits: Mapping[str, int]
    labelled: Mapping[str, int]
    branches: Sequence[str]
    classes: Sequence[str]
    has_boxes: bool
    has_labels: bool
    fitted_on: Sequence[Any] = ()  # the Records that fits see beside the training split
    segmented: Mapping[str, int] = field(default_factory=dict)  # labelled images whose objects all have polygons

    @classmethod
    def of(
        cls,
        counts: Mapping[str, Mapping[str, int]],
        branches: Sequence[str],
        classes: Sequence[str],
        has_boxes: bool,
        has_labels: bool,
    ) -> Outline:
        clean = {split: each["sources"] - each["leaked"] for split, each in counts.items()}
        labelled = {split: each["labelled"] for split, each in counts.items()}
        segmented = {split: each.get("segmented", 0) for split, each in counts.items()}
        return cls(clean, labelled, branches, classes, has_boxes, has_labels, segmented=segmented)
