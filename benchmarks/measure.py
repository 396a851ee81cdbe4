"""Time whole processes, and find the datasets that the benchmarks use."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("AUGFORGE_TEST_DATA", ROOT.parent / "shared" / "data"))
AUGFORGE = [sys.executable, "-m", "augforge"]


@dataclass
class Measured:
    seconds: float
    peak_mb: float  # of the largest single process


def dataset(name: str) -> Path:
    if not (path := DATA / f"{name}.zip").is_file():
        sys.exit(f"{path} is missing. Set AUGFORGE_TEST_DATA to the folder that holds it.")
    return path


def measure(command: list, cache: Path) -> Measured:
    environment = os.environ | {"AUGFORGE_CACHE": str(cache)}
    start = time.perf_counter()
    process = psutil.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL)
    peak = 0
    while True:
        with suppress(psutil.Error):
            peak = max(peak, *(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        with suppress(psutil.TimeoutExpired):
            status = process.wait(0.25)
            break
    if status:
        sys.exit(f"{command} failed")
    return Measured(time.perf_counter() - start, peak / 1e6)


def median_s(runs: list[Measured]) -> float:
    return statistics.median(run.seconds for run in runs)


def describe(name: str, runs: list[Measured]) -> str:
    times = [run.seconds for run in runs]
    peak = max(run.peak_mb for run in runs)
    return f"{name:24} {median_s(runs):6.2f} s ({min(times):.2f} to {max(times):.2f}), largest process {peak:,.0f} MB"
