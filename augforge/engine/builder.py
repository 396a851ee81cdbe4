"""Where shards are made."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from augforge.data.records import Source
from augforge.engine.executor import run_all
from augforge.engine.plan import Shard
from augforge.engine.shard import Tally, build_shard
from augforge.recipe.schema import Step


class Builder(ABC):
    def check(self, steps: Sequence[Step], source: Source, folder: Path, device: str) -> None:  # noqa: B027
        """Before any work, name whatever could not do it, or would give other bytes."""

    @abstractmethod
    def build(self, shards: list[Shard], folder: Path) -> Iterator[tuple[Shard, Tally]]:
        """Each shard with its tally, as they finish."""


@dataclass(frozen=True)
class Processes(Builder):
    workers: int

    def build(self, shards: list[Shard], folder: Path) -> Iterator[tuple[Shard, Tally]]:
        make = partial(build_shard, folder=folder)
        # Each process that opens a GPU takes its own share of that memory, so only this one does.
        yield from run_all(make, [shard for shard in shards if shard.settings.device != "cpu"], 1)
        yield from run_all(make, [shard for shard in shards if shard.settings.device == "cpu"], self.workers)
