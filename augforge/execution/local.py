"""Tasks in this process and in worker processes, within a number of cores and the machine's GPUs."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from augforge.cache import cache_dir
from augforge.devices import resolve_device
from augforge.errors import AugforgeError
from augforge.execution.executor import WORKER_ENVIRONMENT, Executor, Results, Task, run_task
from augforge.execution.monitor import Monitor, writer_to
from augforge.progress import SEND_EVERY_S

MAX_ISOLATED = 8  # unless more workers are asked for; each holds about 1.5 GB
WARM_WORKERS = 2  # even the smallest run has two shards
# loky would take a loaded model for a leak, and restart the worker with a warning.
KEEP_WORKERS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}


@contextmanager
def _ctrl_c_put_off() -> Iterator[None]:
    """Inside a pool's own code, it could leave a lock held or a process half started, and the program never end."""
    handler, pressed = signal.getsignal(signal.SIGINT), []
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            signal.raise_signal(signal.SIGINT)


class Worker:
    """A fresh process that ends with this one. Unlike multiprocessing's, loky's work from a notebook, and from a
    script without a main guard. It keeps to one GPU, since each GPU that it opens costs memory there."""

    def __init__(self, isolated: bool) -> None:
        from loky import ProcessPoolExecutor

        self.isolated, self.gpu = isolated, ""
        self.pool = ProcessPoolExecutor(
            1, initializer=_exit_with_parent, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT | KEEP_WORKERS
        )

    def stop(self) -> None:
        self.pool.shutdown(kill_workers=True)


@dataclass(frozen=True)
class Running:
    task: Task
    worker: Worker
    gpu: str  # or ""
    log: Path


class LocalExecutor(Executor):
    def __init__(self, device: str = "auto", workers: int | None = None) -> None:
        super().__init__(device, workers)
        self.idle: list[Worker] = []
        self.resources.callback(self._stop_idle)
        if device not in ("auto", "cpu"):
            resolve_device(device)  # refused at once if it is not there

    @cached_property
    def gpus(self) -> list[str]:
        """`auto` and `cuda` mean all of them."""
        first = resolve_device(self.requested_device)
        if first.startswith("cuda") and ":" not in self.requested_device:
            import torch

            return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        return [] if first == "cpu" else [first]

    @property
    def device(self) -> str:
        return self.gpus[0].partition(":")[0] if self.requested_device != "cpu" and self.gpus else "cpu"

    def folder(self, kind: str) -> Path:
        return cache_dir(kind)

    @_ctrl_c_put_off()
    def warm_up(self, prepare: Callable[[], object]) -> None:
        while self.cores >= WARM_WORKERS > len(self.idle):
            self.idle.append(Worker(isolated=False))
            self.idle[-1].pool.submit(prepare)  # what fails here fails again in a task, which reports it

    def _gpu_gigabytes(self) -> float:
        import torch

        return float(min(torch.cuda.get_device_properties(each).total_memory for each in self.gpus) / 1e9)

    def _run(self, tasks: Sequence[Task], monitor: Monitor, logs: Path) -> Results:
        waiting: deque[Task] = deque()
        running: dict[Future[Any], Running] = {}
        seen = 0
        try:
            while True:
                waiting += tasks[seen:]
                seen = len(tasks)
                if not (waiting or running):
                    return
                if not running and self._stays_here(waiting):
                    task = waiting.popleft()
                    device = self._device_for(task, self._free_gpu(task, []) or "")
                    yield task, run_task(task, device, min(task.cores, self.cores), partial(monitor.show, task))
                    continue
                with _ctrl_c_put_off():
                    self._start_what_fits(waiting, running, logs)
                    done = wait(running, SEND_EVERY_S, FIRST_COMPLETED).done
                for each in running.values():
                    monitor.read(each.log)
                for future in done:
                    result, finished = future.result(), running.pop(future)
                    self.idle.append(finished.worker)
                    yield finished.task, result
        except BrokenExecutor as error:
            raise AugforgeError(
                "a worker process died, perhaps for lack of memory. Finished work is kept: run again, "
                "with fewer --workers if it recurs."
            ) from error
        finally:
            with _ctrl_c_put_off():
                for each in running.values():
                    each.worker.stop()

    def _stays_here(self, waiting: Sequence[Task]) -> bool:
        """A worker takes seconds to start, which is only worth it for work side by side."""
        return not waiting[0].isolated and (self.cores == 1 or (len(waiting) == 1 and not self.idle))

    def _start_what_fits(self, waiting: deque[Task], running: dict[Future[Any], Running], logs: Path) -> None:
        passed = []
        while waiting and (free := self.cores - sum(each.task.reserves(self.cores) for each in running.values())) > 0:
            task, others = waiting.popleft(), list(running.values())
            cores, gpu = min(task.cores, self.cores), self._free_gpu(task, others)
            crowded = not self.workers and sum(each.task.isolated for each in others) >= MAX_ISOLATED
            if task.reserves(self.cores) > free or gpu is None or (task.isolated and crowded):
                passed.append(task)
                continue
            started = Running(task, self._worker_for(task, gpu, len(others)), gpu, logs / str(id(task)))
            arguments = task, self._device_for(task, gpu), cores if cores > 1 else None, writer_to(started.log)
            running[started.worker.pool.submit(run_task, *arguments)] = started
        waiting.extendleft(reversed(passed))

    def _free_gpu(self, task: Task, others: Sequence[Running]) -> str | None:
        """The least used GPU. It is "" if the task takes none, and None if none has room."""
        if not task.gpu or self.device == "cpu":
            return ""
        used = {gpu: sum(each.task.gpu for each in others if each.gpu == gpu) for gpu in self.gpus}
        gpu = min(used, key=used.__getitem__)
        return gpu if used[gpu] + task.gpu <= 1 + 1e-6 else None

    def _device_for(self, task: Task, gpu: str) -> str:
        return gpu or ("cpu" if task.gpu else self.requested_device)

    def _worker_for(self, task: Task, gpu: str, busy: int) -> Worker:
        suited = [each for each in self.idle if each.isolated == task.isolated and (not gpu or each.gpu in ("", gpu))]
        if suited:
            self.idle.remove(worker := max(suited, key=lambda each: each.gpu == gpu))
        else:
            if busy + len(self.idle) >= self.cores and self.idle:
                self.idle.pop(0).stop()
            worker = Worker(task.isolated)
        worker.gpu = gpu or worker.gpu
        return worker

    @_ctrl_c_put_off()
    def _stop_idle(self) -> None:
        while self.idle:
            self.idle.pop().stop()


def run_isolated[Result](function: Callable[[], Result]) -> Result:
    """Call a function in a fresh process of this machine, for a library that must stay out of the user's."""
    with LocalExecutor("cpu", 1) as executor:
        ((_, result),) = executor.map([Task(lambda _: function(), isolated=True)])
    return result


def _exit_with_parent(parent_id: int) -> None:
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
