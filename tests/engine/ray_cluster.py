"""Run by test_ray.py, in a network namespace that has only loopback."""

import os
import threading
import time
from pathlib import Path

import augforge
from augforge.execution.cluster import RayExecutor
from augforge.execution.private_ray import private_ray
from augforge.execution.threads import environment
from augforge.plugin import Task

SMALL = {"num_cpus": 1, "object_store_memory": 80_000_000}


def add_node(head, **settings):
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    ports = {"node_manager_port": 0, "min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": None}
    return Node(
        RayParams(gcs_address=head.gcs_address, include_log_monitor=False, **ports, **SMALL, **settings),
        shutdown_at_exit=False,
    )


def replace_when_busy(head, node):
    """A node is lost during its fit, its successor during a shard, and the third during a training."""
    for stage in ("fit", "shard", "training"):
        while not Path(f"{stage}-{node.node_id}").exists():
            time.sleep(0.02)
        node.kill_all_processes(check_alive=False, wait=True)
        Path(f"lost-{node.node_id}").touch()
        Path(f"killed-{stage}").touch()
        node = add_node(head) if stage != "training" else None


def wait_for_nodes(head, count):
    with RayExecutor("cpu", 1, head.address, Path("shared")) as executor:
        while sum(node["Alive"] for node in executor.ray.nodes()) != count:
            time.sleep(0.1)


QUICK_TO_NOTICE = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_failure_threshold": 3,
}

with private_ray(**SMALL, _system_config=QUICK_TO_NOTICE) as head:
    with environment({"PYTHONPATH": str(Path("older").resolve())}):
        odd = add_node(head, node_name="odd", num_gpus=1)
    wait_for_nodes(head, 2)
    try:
        augforge.run("recipe.yaml", out="refused", address=head.address, device="cpu")
    except augforge.UserError as error:
        Path("refusal.txt").write_text(str(error))
    with RayExecutor("cuda", 1, head.address, Path("shared")) as executor:
        ((_, seen),) = executor.map([Task(lambda device: f"{device} {os.environ['CUDA_VISIBLE_DEVICES']}", gpu=0.5)])
        Path("gpu.txt").write_text(f"{executor.device} {seen}")
    odd.kill_all_processes(check_alive=False, allow_graceful=True, wait=True)
    wait_for_nodes(head, 1)
    threading.Thread(target=replace_when_busy, args=(head, add_node(head)), daemon=True).start()
    wait_for_nodes(head, 2)
    Path("head.txt").write_text(head.node_id)
    augforge.run("recipe.yaml", out="cluster", address=head.address)
