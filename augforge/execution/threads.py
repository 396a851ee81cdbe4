"""Thread counts. Nothing outside `execution` raises any."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import cv2
from threadpoolctl import threadpool_limits

from augforge.devices import core_count

VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
ONE_THREAD = dict.fromkeys(VARIABLES, "1")


def threads_asked_for() -> int | None:
    """The user's OMP_NUM_THREADS."""
    match = re.match(r"[1-9]\d*", os.environ.get("OMP_NUM_THREADS", "").strip())
    return int(match[0]) if match else None


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def thread_limit(count: int) -> Iterator[None]:
    """For torch, OpenCV and BLAS, whether they are loaded before it or inside it."""
    torch = sys.modules.get("torch")
    torch_before = torch.get_num_threads() if torch else threads_asked_for() or core_count()
    opencv_before = cv2.getNumThreads()
    try:
        with environment(dict.fromkeys(VARIABLES, str(count))), threadpool_limits(count, "blas"):
            cv2.setNumThreads(count)
            if torch:
                torch.set_num_threads(count)
            yield
    finally:
        cv2.setNumThreads(opencv_before)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(torch_before)
