"""An unordered map over local processes."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

from augforge.errors import AugforgeError

Task = TypeVar("Task")
Result = TypeVar("Result")

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
# Without these, glibc hands every image-sized array back to the kernel and faults it in again.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(256 << 20)}
# loky would take a loaded model for a leak, and restart the worker with a warning.
KEEP_WORKERS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}


def run_all(function: Callable[[Task], Result], tasks: list[Task], workers: int) -> Iterator[tuple[Task, Result]]:
    """Each task with its result, as they finish. One worker means this process."""
    workers = min(workers, len(tasks))
    if workers <= 1:
        yield from ((task, function(task)) for task in tasks)
        return
    with process_pool(workers, ONE_THREAD) as pool:
        yield from _drain(pool, function, tasks, 2 * workers)


@contextmanager
def process_pool(workers: int, environment: dict[str, str]) -> Iterator[Any]:
    """Fresh processes that end with this one. Unlike multiprocessing's, loky's work from a notebook, and
    from a script without a main guard."""
    from loky import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        workers, initializer=_follow, initargs=(os.getpid(),), env=KEEP_MEMORY | KEEP_WORKERS | environment
    )
    try:
        yield pool
    except BrokenProcessPool as error:
        raise AugforgeError(
            "a worker process died, perhaps for lack of memory. Finished work is kept: run again, "
            "with fewer --workers if it recurs."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _drain(
    pool: Any, function: Callable[[Task], Result], tasks: Iterable[Task], window: int
) -> Iterator[tuple[Task, Result]]:
    waiting = iter(tasks)
    running = {pool.submit(function, task): task for task in islice(waiting, window)}
    while running:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            result = future.result()
            running |= {pool.submit(function, task): task for task in islice(waiting, 1)}
            yield running.pop(future), result


def _follow(parent_id: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and exit if the parent is killed."""
    import psutil

    def watch() -> None:
        try:
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
