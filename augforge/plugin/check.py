"""The base class for checks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from augforge.plugin.options import Plugin

if TYPE_CHECKING:
    from augforge.engine.run import Run


@dataclass(frozen=True)
class Outline:
    """What a run will hold, known before it is built. `splits` counts the source images that did not leak."""

    splits: Mapping[str, int]
    branches: Sequence[str]
    has_boxes: bool
    has_labels: bool


class Check(Plugin, ABC):
    """Scores a finished run."""

    def prepare(self, outline: Outline) -> None:
        """Called before the build. Raise OptionError for anything missing, so that nobody waits in vain."""

    def inputs(self) -> object:
        """JSON that changes when a file outside the run does, if the score depends on one."""
        return None

    @abstractmethod
    def score(self, run: "Run", device: str) -> dict[str, Any]:
        """The JSON values to store under this check's name in `checks.json`."""

    def summary(self, result: Mapping[str, Any]) -> list[str]:
        """Lines for the closing summary."""
        return [f"{key}: {value}" for key, value in result.items() if isinstance(value, str | int | float)]
