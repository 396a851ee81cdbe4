"""The same shards on Ray. Ray schedules and retries them; this only says what each needs."""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cloudpickle

from augforge.data.records import Source
from augforge.engine import nodes
from augforge.engine.builder import Builder
from augforge.engine.executor import KEEP_MEMORY, ONE_THREAD
from augforge.engine.fit_folder import STATE_FILE
from augforge.engine.plan import Shard
from augforge.engine.shard import Tally, build_shard
from augforge.errors import AugforgeError, MissingExtra, UserError
from augforge.plugin.registry import LOCAL
from augforge.recipe.schema import Step, version_of

RETRIES = 3
QUEUED = 4  # shards for each core
LIBRARIES = ("augforge", "numpy", "opencv-python-headless", "pillow", "pyarrow")  # which decide a shard's bytes


def require_ray() -> None:
    if not find_spec("ray"):
        raise MissingExtra("ray", "--executor ray")


@contextmanager
def private_ray() -> Iterator[None]:
    """A Ray that starts inside this listens on loopback, asks for a token, and reports to nobody."""
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token"}
    with (
        patch.dict(os.environ, settings | {"RAY_AUTH_TOKEN": secrets.token_hex()}),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Ray starts its dashboard's process even when that is off, and it asks cloud metadata servers where it is.
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


@contextmanager
def connected(address: str | None, workers: int) -> Iterator["Cluster"]:
    """To the cluster at `address`, to the one that this process has joined already, or to a new local one."""
    with ExitStack() as stack:
        if not ("ray" in sys.modules and sys.modules["ray"].is_initialized()):
            stack.enter_context(patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0") if address else private_ray())
            import ray

            settings: dict[str, Any] = {} if address else {"num_cpus": workers, "include_dashboard": False}
            try:
                ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **settings)
            except (ConnectionError, ValueError) as error:
                raise UserError(f"no Ray cluster answers at {address}: {error}") from error
            stack.callback(ray.shutdown)
        yield Cluster(sys.modules["ray"])


class Cluster(Builder):
    def __init__(self, ray: Any) -> None:
        self.ray = ray
        # Without max_calls, a GPU task would get a new process, and load torch again, for every shard.
        remote = ray.remote(max_retries=RETRIES, max_calls=0, runtime_env={"env_vars": ONE_THREAD | KEEP_MEMORY})
        self.task = remote(_build)
        self.states: dict[str, Any] = {}

    def check(self, steps: Sequence[Step], source: Source, folder: Path, device: str) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        if not (working := [node for node in self.ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]):
            raise UserError("the Ray cluster has no node with a CPU to work on.")
        if device.startswith("cuda") and not self.ray.cluster_resources().get("GPU"):
            raise UserError("the Ray cluster has no GPU. Pass --device cpu.")
        versions = {name: version_of(name) for name in LIBRARIES}
        versions |= {name: each for step in steps for name, each in step.versions().items() if each != LOCAL}
        plugins = {
            step.name: (cloudpickle.dumps(step.plugin), None if step.distribution[1] == LOCAL else step.code)
            for step in steps
        }
        readable = [record.path for records in source.splits.values() for record in (records[0], records[-1])]
        self.ray.cloudpickle.register_pickle_by_value(nodes)
        ask = self.ray.remote(num_cpus=0, max_calls=1)(nodes.faults_of)  # in a fresh process, which sees fresh installs
        with tempfile.NamedTemporaryFile(dir=folder) as token:
            needs = nodes.Needs(versions, plugins, readable, Path(token.name))
            places = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in working)
            answers = self.ray.get([ask.options(scheduling_strategy=each).remote(needs) for each in places])
        faults = [
            f"the node {node['NodeName']} ({node['NodeID'][:8]}) {fault}"
            for node, found in zip(working, answers, strict=True)
            for fault in found
        ]
        if faults:
            raise UserError("\n".join(faults))

    def build(self, shards: list[Shard], folder: Path) -> Iterator[tuple[Shard, Tally]]:
        waiting, errors = iter(shards), self.ray.exceptions
        window = QUEUED * int(self.ray.cluster_resources().get("CPU", 1))
        running = {self._submit(shard, folder): shard for shard in islice(waiting, window)}
        try:
            while running:
                (done,), _ = self.ray.wait(list(running))
                tally = self.ray.get(done)
                running |= {self._submit(shard, folder): shard for shard in islice(waiting, 1)}
                yield running.pop(done), tally
        except errors.RayTaskError as error:
            raise error.cause from error
        except errors.RayError as error:
            message = f"Ray gave up on a shard ({type(error).__name__}). Finished work is kept: run again."
            raise AugforgeError(message) from error
        finally:
            for task in running:
                self.ray.cancel(task)

    def _submit(self, shard: Shard, folder: Path) -> Any:
        steps = shard.branch.steps
        for step in steps:
            if step.fit and step.fit_content not in self.states:  # Ray copies an object to each node once
                self.states[step.fit_content] = self.ray.put((step.fit / STATE_FILE).read_bytes())
        task = self.task.options(num_gpus=int(shard.settings.device.startswith("cuda")))
        # Ray's own pickler does not know which plugins must travel by value.
        return task.remote(cloudpickle.dumps(shard), folder, *(self.states.get(step.fit_content) for step in steps))


def _build(pickled: bytes, folder: Path, *states: bytes | None) -> Tally:
    shard = cloudpickle.loads(pickled)
    steps = tuple(replace(step, state=state) for step, state in zip(shard.branch.steps, states, strict=True))
    settings = replace(shard.settings, device=shard.settings.device.partition(":")[0])  # Ray shows a task one GPU
    return build_shard(replace(shard, branch=replace(shard.branch, steps=steps), settings=settings), folder)
