"""Run by test_ray.py, in a network namespace that has only loopback."""

import os
import threading
import time
from pathlib import Path
from unittest.mock import patch

import augforge
from augforge.engine.cluster import private_ray

SMALL = {"num_cpus": 1, "object_store_memory": 80_000_000}


def kill_when_busy(cluster, node):
    while not Path(f"busy-{node.node_id}").exists():
        time.sleep(0.02)
    cluster.remove_node(node, allow_graceful=False)
    Path("killed").touch()


with private_ray():
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    cluster.add_node(**SMALL, include_dashboard=False)
    with patch.dict(os.environ, PYTHONPATH=str(Path("older").resolve())):
        odd = cluster.add_node(**SMALL, node_name="odd")
    try:
        augforge.run("recipe.yaml", out="refused", address=cluster.address)
    except augforge.UserError as error:
        Path("refusal.txt").write_text(str(error))
    cluster.remove_node(odd)
    threading.Thread(target=kill_when_busy, args=(cluster, cluster.add_node(**SMALL)), daemon=True).start()
    augforge.run("recipe.yaml", out="cluster", address=cluster.address)
    cluster.shutdown()
