"""The base class for checks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from augforge.plugin.options import Plugin

if TYPE_CHECKING:
    from augforge.engine.run import Run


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
    fitted_on: Sequence[Any] = ()  # for augforge's own checks: the records that fits see beside the training split

    @classmethod
    def of(
        cls,
        counts: Mapping[str, Mapping[str, int]],
        branches: Sequence[str],
        classes: Sequence[str],
        has_boxes: bool,
        has_labels: bool,
    ) -> "Outline":
        clean = {split: each["sources"] - each["leaked"] for split, each in counts.items()}
        labelled = {split: each["labelled"] for split, each in counts.items()}
        return cls(clean, labelled, branches, classes, has_boxes, has_labels)


@dataclass(frozen=True)
class Table:
    """A table in the report. Cells are text, numbers, or None for a gap."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | float | None]]


class Check(Plugin, ABC):
    """Scores a finished run."""

    def prepare(self, outline: Outline) -> None:
        """Called before the build. Raise OptionError for anything missing, so that nobody waits in vain."""

    def inputs(self) -> object:
        """JSON that changes when a file outside the run does, if the score depends on one."""
        return None

    @abstractmethod
    def score(self, run: "Run", device: str) -> dict[str, Any]:
        """The JSON values to store under this check's name in `checks.json`.

        The key `rows` is stored apart. It maps a row's id to named numbers or text, which FiftyOne shows.
        """

    def summary(self, result: Mapping[str, Any]) -> list[str]:
        """Lines for the closing summary."""
        return [f"{key}: {value}" for key, value in result.items() if isinstance(value, str | int | float)]

    def section(self, result: Mapping[str, Any]) -> Sequence[str | Table | np.ndarray]:
        """Its part of the report: paragraphs of plain text, tables, and RGB uint8 pictures."""
        return self.summary(result)
