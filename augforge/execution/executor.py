"""The one interface that runs shards, fits and trainings."""

import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from augforge.devices import check_device_name, default_workers, repeatable
from augforge.execution.monitor import Monitor
from augforge.execution.nodes import Requirements
from augforge.execution.threads import ONE_THREAD, thread_limit, threads_asked_for
from augforge.progress import Event, listener

MAX_TASKS_A_GPU = 8
# Without these, glibc hands every image-sized array back to the kernel and faults it in again.
WORKER_ENVIRONMENT = ONE_THREAD | {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(256 << 20)}

Results = Iterator[tuple["Task", Any]]


@dataclass(frozen=True, eq=False)
class Task:
    """`function(device)` runs with `cores` threads. It must pickle, and be safe to run again after a crash.

    With a `gpu` share, `device` is the one that it was given. Without, it is a name that is not yet resolved,
    such as `auto`. An `isolated` task never runs in the caller's process, for libraries that change global state.
    One that starts other `processes` has as many cores set aside for each.
    """

    function: Callable[[str], Any]
    cores: int = 1
    gpu: float = 0
    isolated: bool = False
    processes: int = 1

    def reserves(self, available: int) -> int:
        return min(self.cores * self.processes, available)


class Executor(ABC):
    """Use it in a `with` block: its workers last until that ends."""

    def __init__(self, device: str = "auto", workers: int | None = None) -> None:
        check_device_name(device)
        self.requested_device, self.workers = device, workers
        self.resources = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self.resources.__exit__(*error)

    @property
    @abstractmethod
    def device(self) -> str:
        """What tasks with a GPU share will get: `cuda`, `mps` or `cpu`. It may import torch."""

    @property
    def cores(self) -> int:
        return self.workers or default_workers()

    @property
    def training_cores(self) -> int:
        """For one fit or training on a CPU. Threads change rounding, so it takes more than one only on request."""
        return min(threads_asked_for() or 1, self.cores)

    def gpu_share(self, gigabytes: float | None) -> float:
        """For a task that needs this much GPU memory. If that is unknown, it takes a whole GPU."""
        if self.device != "cuda" or not gigabytes:
            return 1
        return 1 / max(1, min(MAX_TASKS_A_GPU, int(self._gpu_gigabytes() / gigabytes)))

    def threads_here(self) -> AbstractContextManager[None]:
        """For work that stays in this process, such as a check's features."""
        cores = self.workers or default_workers()
        return thread_limit(min(cores, threads_asked_for() or cores))

    @abstractmethod
    def folder(self, kind: str) -> Path:
        """The cache's folder of this kind, or a stand-in for it that every worker can write to."""

    def share(self, folder: Path) -> Path:
        """A cached folder, or a copy of it where every worker can read it."""
        return folder

    def require(self, requirements: Callable[[], Requirements]) -> None:  # noqa: B027
        """Before any work, refuse a worker that could not do it, or would give other bytes."""

    def warm_up(self, prepare: Callable[[], object]) -> None:  # noqa: B027
        """Work is coming: start workers for it, and have each call `prepare`, while the caller goes on."""

    def map(self, tasks: Sequence[Task], title: str = "") -> Results:
        """Each task with its result, as they finish. A task that is appended to the list meanwhile is run too.

        With a `title`, the tasks' progress adds up in one bar.
        """
        if tasks:
            with (
                tempfile.TemporaryDirectory(dir=self.folder("tmp")) as logs,
                closing(Monitor(title, len(tasks))) as monitor,
            ):
                yield from self._run(tasks, monitor, Path(logs))

    @abstractmethod
    def _run(self, tasks: Sequence[Task], monitor: Monitor, logs: Path) -> Results: ...

    @abstractmethod
    def _gpu_gigabytes(self) -> float: ...


def run_task(task: Task, device: str, threads: int | None, send: Callable[[Event], None]) -> Any:
    """In whichever process got it. `threads` is None where they are right already."""
    token = listener.set(send)
    try:
        with thread_limit(threads) if threads else nullcontext(), repeatable(device if task.gpu else "cpu"):
            return task.function(device)
    finally:
        listener.reset(token)
        if task.gpu and (torch := sys.modules.get("torch")):
            torch.cuda.empty_cache()  # another process may get this share next
