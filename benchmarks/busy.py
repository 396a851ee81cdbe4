"""A small run with a fit, a build, features and trainings: alone on two cores, then beside a busy process on one."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
from measure import HERE, Measured, clear, describe, measure, median_s, run

RECIPE = HERE / "busy.yaml"
TARGET = 2.2


@contextmanager
def busy(core):
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        psutil.Process(process.pid).cpu_affinity([core])
        try:
            yield
        finally:
            process.kill()


def cold_run():
    """The weights and the demo's scenes stay cached."""
    clear("out", *(path for path in Path("cache").iterdir() if path.name not in ("hub", "demo")))
    return [Measured(measure(run(RECIPE, data="demo"), every=5).seconds)]


if len(cores := psutil.Process().cpu_affinity()[:2]) < 2:
    sys.exit("This needs two cores.")
psutil.Process().cpu_affinity(cores)
os.environ.pop("OMP_NUM_THREADS", None)  # it would hide what threads do to each other
with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    measure([*run(RECIPE, data="demo"), "--plan"])
    alone = cold_run()
    with busy(cores[0]):
        beside = cold_run()
    os.chdir(HERE)

ratio = median_s(beside) / median_s(alone)
print(f"| a run beside a busy process | {describe(beside)} | alone | {describe(alone)} | {ratio:.2f} | {TARGET} |")
