"""Trainings in processes of their own, cached by content, with one progress bar for all."""

import math
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from augforge.cache import cache_dir, holds_arrays, is_whole
from augforge.devices import core_count, repeatable
from augforge.engine.executor import process_pool
from augforge.errors import plural
from augforge.progress import progress, say

MAX_PARALLEL = 8  # each holds about 1.5 GB

Tick = Callable[[int], object]


@dataclass(frozen=True)
class Job:
    """`work(task, tick)` writes `result`, and calls `tick(n)` after its nth step. `steps` is 0 if it is trained."""

    work: Callable[[Any, Tick], None]
    task: Any
    result: Path
    steps: int

    @property
    def done(self) -> bool:
        return is_whole(self.result) if self.result.is_dir() else holds_arrays(self.result)


def run_jobs(
    name: str,
    jobs: Sequence[Job],
    device: str,
    core_s_per_step: float | None,
    environment: dict[str, str],
    limit: int | None,
) -> None:
    """Run the jobs whose results are missing. On a CPU, one training a core beats threads within one."""
    wanted = {job.result: job for job in reversed(jobs)}  # of twin jobs the first is kept; it may do more
    missing = [job for job in reversed(wanted.values()) if not job.done]
    if not missing:
        return
    workers = min(limit or min(core_count(), MAX_PARALLEL), len(missing)) if device == "cpu" else 1
    threads = max(1, core_count() // workers)
    trainings = [job.steps for job in missing if job.steps]
    if trainings:
        estimate = ""
        if core_s_per_step and device == "cpu":
            seconds = math.ceil(len(trainings) / workers) * trainings[0] * core_s_per_step / math.sqrt(threads)
            estimate = f", roughly {plural(math.ceil(seconds / 60), 'minute')}"
        say(
            f"{name}: {plural(len(trainings), 'training')} of {plural(trainings[0], 'step')} on {device}{estimate}; "
            f"{len(wanted) - len(trainings)} cached. Each is kept as it finishes."
        )
    limits = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
    with (
        tempfile.TemporaryDirectory(dir=cache_dir("tmp")) as scratch,
        process_pool(workers, limits | environment) as pool,
        progress(name, sum(trainings), "steps") as advance,
    ):
        # A counter's length is the number of steps taken, which can be read at any moment without a lock.
        counters = [Path(scratch, str(index)) for index in range(len(missing))]
        running = {pool.submit(_run, job, device, counter) for job, counter in zip(missing, counters, strict=True)}
        shown = 0
        while running:
            finished, running = wait(running, timeout=0.5)
            for future in finished:
                future.result()
            done = sum(counter.stat().st_size for counter in counters if counter.exists())
            advance(done - shown)
            shown = done


def _run(job: Job, device: str, counter: Path) -> None:
    with counter.open("wb", buffering=0) as file, repeatable(device):
        job.work(job.task, file.truncate)
