"""Tasks whose result is a folder in the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from augforge.cache import cache_dir, cached_folder, fill_once, is_whole
from augforge.execution.executor import Executor, Task
from augforge.storage import copy_into


@dataclass(frozen=True, eq=False)
class CacheEntry:
    """`fill(folder, device)` makes it, as a task with these needs. `key` must cover all that it depends on."""

    key: str
    fill: Callable[[Path, str], None]
    kind: str = "plugins"
    cores: int = 1
    gpu: float = 0
    isolated: bool = False
    processes: int = 1

    @property
    def folder(self) -> Path:
        return cache_dir(self.kind) / self.key

    @property
    def is_cached(self) -> bool:
        return is_whole(self.folder)

    def task(self, executor: Executor) -> Task:
        function = partial(_fill, executor.folder(self.kind) / self.key, self.fill)
        return Task(function, self.cores, self.gpu, self.isolated, self.processes)


def _fill(folder: Path, fill: Callable[[Path, str], None], device: str) -> Path:
    return fill_once(folder, lambda partial: fill(partial, device))


def into_cache(kind: str, filled: Path) -> Path:
    """An entry's folder in this machine's cache, given the result of its task."""
    return cached_folder(kind, filled.name, partial(copy_into, filled))


def missing_entries(entries: Sequence[CacheEntry]) -> list[CacheEntry]:
    """Those that are not cached, each key once."""
    return [entry for entry in {entry.key: entry for entry in entries}.values() if not entry.is_cached]


def fill_cache(executor: Executor, entries: Sequence[CacheEntry], title: str = "") -> None:
    """Make the entries that are missing, side by side. Each is kept as it finishes."""
    kinds = {entry.task(executor): entry.kind for entry in missing_entries(entries)}
    for task, filled in executor.map(list(kinds), title):
        into_cache(kinds[task], filled)
