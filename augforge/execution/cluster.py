"""Tasks on Ray. Ray schedules and retries them; this says what each needs."""

import logging
import pickle
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cloudpickle

from augforge.cache import fill_once
from augforge.errors import AugforgeError, MissingExtra, UserError
from augforge.execution import nodes
from augforge.execution.executor import WORKER_ENVIRONMENT, Executor, Results, Task, run_task
from augforge.execution.monitor import Monitor, writer_to
from augforge.execution.private_ray import NO_REPORTS, private_ray
from augforge.execution.threads import environment
from augforge.progress import SEND_EVERY_S
from augforge.storage import copy_into

RETRIES = 3
QUEUED_TASKS_PER_CORE = 4


class RayExecutor(Executor):
    """`shared` is a folder that every node can write to. It stands in for the cache, which nodes need not share."""

    def __init__(self, device: str, workers: int | None, address: str | None, shared: Path) -> None:
        if not find_spec("ray"):
            raise MissingExtra("ray", "--executor ray")
        super().__init__(device, workers)
        self.address, self.shared = address, shared.resolve()

    @cached_property
    def ray(self) -> Any:
        """The `ray` module, connected to the cluster joined already, to `address`, or to a new local one."""
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():
            return sys.modules["ray"]
        self.resources.enter_context(environment(NO_REPORTS))
        address = self.address or self.resources.enter_context(private_ray(num_cpus=super().cores)).address
        import ray

        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise UserError(f"no Ray cluster answers at {address}: {error}") from error
        self.resources.callback(ray.shutdown)
        return ray

    @cached_property
    def device(self) -> str:
        """Chosen from the cluster's GPUs; the driver need not have one."""
        has_gpu = self.ray.cluster_resources().get("GPU")
        if self.requested_device in ("auto", "cpu"):
            return "cuda" if has_gpu and self.requested_device == "auto" else "cpu"
        if not (has_gpu and self.requested_device.startswith("cuda")):
            raise UserError(f'the Ray cluster has no device "{self.requested_device}". Pass --device cpu.')
        return "cuda"

    @property
    def cores(self) -> int:
        """The most cores that one task can use: those of the largest node."""
        return int(max(node["Resources"]["CPU"] for node in self._nodes()))

    def folder(self, kind: str) -> Path:
        (self.shared / kind).mkdir(parents=True, exist_ok=True)
        return self.shared / kind

    def share(self, folder: Path) -> Path:
        if folder.is_relative_to(self.shared):
            return folder
        return fill_once(self.folder(folder.parent.name) / folder.name, partial(copy_into, folder))

    def require(self, requirements: Callable[[], nodes.Requirements]) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        working, needed = self._nodes(), requirements()
        self.ray.cloudpickle.register_pickle_by_value(nodes)
        ask = self.ray.remote(num_cpus=0, max_calls=1)(nodes.faults_of)  # in a fresh process, which sees fresh installs
        with tempfile.NamedTemporaryFile(dir=self.folder("tmp")) as token:
            places = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in working)
            asked = [ask.options(scheduling_strategy=each).remote(needed, Path(token.name)) for each in places]
            answers = self.ray.get(asked)
        faults = [
            f"the node {node['NodeName']} ({node['NodeID'][:8]}) {fault}"
            for node, found in zip(working, answers, strict=True)
            for fault in found
        ]
        if faults:
            raise UserError("\n".join(faults))

    def _nodes(self) -> list[dict[str, Any]]:
        if not (working := [node for node in self.ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]):
            raise UserError("the Ray cluster has no node with a CPU to work on.")
        return working

    def _gpu_gigabytes(self) -> float:
        """The memory of one GPU. All GPUs in a cluster are assumed to be the same."""
        return float(self.ray.get(self.ray.remote(num_gpus=1)(_own_gpu_gigabytes).remote()))

    def _run(self, tasks: Sequence[Task], monitor: Monitor, logs: Path) -> Results:
        errors, window = self.ray.exceptions, QUEUED_TASKS_PER_CORE * int(self.ray.cluster_resources().get("CPU", 1))
        # Without max_calls, a GPU task would get a new process, and load torch again, each time.
        remote, most_cores = self.ray.remote(max_retries=RETRIES, max_calls=0)(_run_pickled), self.cores
        running: dict[Any, int] = {}
        started = 0
        try:
            while running or started < len(tasks):
                while len(running) < window and started < len(tasks):
                    running[self._submit(remote, tasks[started], most_cores, logs / str(started))] = started
                    started += 1
                done, _ = self.ray.wait(list(running), timeout=SEND_EVERY_S)
                for index in running.values():
                    monitor.read(logs / str(index))
                for each in done:
                    result = pickle.loads(self.ray.get(each))
                    yield tasks[running.pop(each)], result
        except errors.RayTaskError as error:
            raise error.cause from error
        except errors.RayError as error:
            message = f"Ray gave up on a task ({type(error).__name__}). Finished work is kept: run again."
            raise AugforgeError(message) from error
        finally:
            for each in running:
                self.ray.cancel(each, force=True)

    def _submit(self, remote: Any, task: Task, most_cores: int, log: Path) -> Any:
        cores, gpu = min(task.cores, most_cores), task.gpu if task.gpu and self.device == "cuda" else 0
        device = "cuda:0" if gpu else "cpu"  # Ray shows a task only its own GPU
        # Ray keeps tasks with different environments in different processes.
        variables = WORKER_ENVIRONMENT | {"AUGFORGE_ISOLATED": str(task.isolated)}
        options = remote.options(num_cpus=task.reserves(most_cores), num_gpus=gpu, runtime_env={"env_vars": variables})
        # Ray's own pickler does not know which plugins must travel by value.
        return options.remote(cloudpickle.dumps(task), device, cores, log)


def _run_pickled(task: bytes, device: str, cores: int, log: Path) -> bytes:
    return bytes(cloudpickle.dumps(run_task(pickle.loads(task), device, cores if cores > 1 else None, writer_to(log))))


def _own_gpu_gigabytes() -> float:
    import torch

    return float(torch.cuda.get_device_properties(0).total_memory / 1e9)
