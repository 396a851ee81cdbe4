"""The base class for checks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from augforge.plugin.options import Plugin

if TYPE_CHECKING:
    from augforge.engine.run import Run


class Check(Plugin, ABC):
    """Scores a finished run."""

    def prepare(self, splits: Mapping[str, int]) -> None:
        """Called before the build, with each source split's count of images that did not leak.

        Raise OptionError for anything missing, so that nobody waits for a check that cannot run.
        """

    @abstractmethod
    def score(self, run: "Run", device: str) -> dict[str, Any]:
        """The JSON values to store under this check's name in `checks.json`."""

    def summary(self, result: Mapping[str, Any]) -> list[str]:
        """Lines for the closing summary."""
        return [f"{key}: {value}" for key, value in result.items() if isinstance(value, str | int | float)]
