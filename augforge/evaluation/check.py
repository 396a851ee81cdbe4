"""The base class for checks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from augforge.engine.run import StoredRun
from augforge.interfaces.options import Plugin
from augforge.interfaces.outline import Outline
from augforge.interfaces.workload import Workload


@dataclass(frozen=True)
class Table:
    """A table in the report. Cells are text, numbers, or None for a gap."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | float | None]]


def plain_values(result: Mapping[str, Any]) -> list[str]:
    return [f"{key}: {value}" for key, value in result.items() if isinstance(value, str | int | float)]


class Check(Plugin, ABC):
    """Scores a finished run."""

    plugin_kind = "check"

    def prepare(self, outline: Outline) -> None:
        """Called before the build. Raise OptionError for anything missing, so that nobody waits in vain."""

    def inputs(self) -> object:
        """JSON that changes when a file outside the run does, if the score depends on one."""
        return None

    def score_seconds(self, workload: Workload) -> float | None:
        """About how long `score` takes on `workload.cores`, with nothing cached, for a run's plan."""
        return None

    @abstractmethod
    def score(self, run: StoredRun, device: str) -> dict[str, Any]:
        """The JSON values to store under this check's name in `checks.json`.

        The key `rows` is stored apart. It maps a row's id to named numbers or text, which FiftyOne shows.
        `device` is this machine's. Long work belongs in tasks for `run.executor`, which may have other devices.
        """

    def summary(self, result: Mapping[str, Any]) -> list[str]:
        """Lines for the closing summary."""
        return plain_values(result)

    def section(self, result: Mapping[str, Any]) -> Sequence[str | Table | np.ndarray]:
        """Its part of the report: paragraphs of plain text, tables, and RGB uint8 pictures."""
        return self.summary(result)
