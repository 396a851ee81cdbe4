"""Where shards are made."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from augforge.data.records import Source
from augforge.engine.executor import ONE_THREAD, process_pool, run_all
from augforge.engine.plan import Shard
from augforge.engine.shard import Tally, build_shard
from augforge.recipe.schema import Step

SLOW_READ_S = 0.5


class Builder(ABC):
    def warming(self, steps: Sequence[Step]) -> AbstractContextManager[None]:
        """Surrounds the reading of the data. If that is slow, there is much to build, and workers may start."""
        return nullcontext()

    def check(self, steps: Sequence[Step], source: Source, folder: Path, device: str) -> None:  # noqa: B027
        """Before any work, name whatever could not do it, or would give other bytes."""

    @abstractmethod
    def build(self, shards: list[Shard], folder: Path) -> Iterator[tuple[Shard, Tally]]:
        """Each shard with its tally, as they finish."""


class Processes(Builder, ExitStack):
    """Its workers start when they are first needed, and end with its `with` block. One worker means this process."""

    def __init__(self, workers: int) -> None:
        super().__init__()
        self.workers = workers
        self.pool: Any = None

    def _start(self, workers: int) -> Any:
        self.pool = self.pool or self.enter_context(process_pool(workers, ONE_THREAD))
        return self.pool

    @contextmanager
    def warming(self, steps: Sequence[Step]) -> Iterator[None]:
        def start() -> None:
            for _ in range(self.workers):
                self._start(self.workers).submit(_imported, steps)

        timer = threading.Timer(SLOW_READ_S, start)
        if self.workers > 1 and steps:
            timer.start()
        try:
            yield
        finally:
            timer.cancel()
            if timer.is_alive():
                timer.join()

    def build(self, shards: list[Shard], folder: Path) -> Iterator[tuple[Shard, Tally]]:
        make = partial(build_shard, folder=folder)
        # Each process that opens a GPU takes its own share of that memory, so only this one does.
        yield from ((shard, make(shard)) for shard in shards if shard.settings.device != "cpu")
        rest = [shard for shard in shards if shard.settings.device == "cpu"]
        if (workers := min(self.workers, len(rest))) > 1:
            yield from run_all(self._start(workers), make, rest, 2 * workers)
        else:
            yield from ((shard, make(shard)) for shard in rest)


def _imported(steps: Sequence[Step]) -> None:
    """To receive this call, a worker imports the engine and the steps' plugins."""
