"""A Ray of augforge's own, which listens on loopback, asks for a token, and reports to nobody."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from augforge.execution.threads import environment

NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0"}


@contextmanager
def private_ray(**settings: Any) -> Iterator[Any]:
    """Yields the head node. `settings` are those of Ray's `RayParams`, such as `num_cpus`."""
    access = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    with environment(NO_REPORTS | access):
        from ray._private import ray_constants
        from ray._private.node import Node
        from ray._private.parameter import RayParams

        class HeadNode(Node):
            def start_api_server(self, **_: Any) -> None:
                """Ray starts this process even with the dashboard off, and it asks cloud metadata servers."""

        # Ray reads that variable on import, and the caller may have imported it already.
        before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
        try:
            head = HeadNode(RayParams(include_dashboard=False, **settings), head=True, shutdown_at_exit=False)
            try:
                yield head
            finally:
                head.kill_all_processes(check_alive=False, allow_graceful=True)
        finally:
            ray_constants.ENABLE_RAY_CLUSTER = before
