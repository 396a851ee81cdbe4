"""Time whole processes side by side, and write the rows of docs/performance.md."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("AUGFORGE_TEST_DATA", HERE.parent.parent / "shared" / "data"))
ROUNDS = int(os.environ.get("ROUNDS", 3))
AUGFORGE = [sys.executable, "-m", "augforge"]


@dataclass
class Measured:
    seconds: float
    peak_mb: float = 0  # of the process and its children together, with shared pages counted once
    printed: str = ""


def dataset(name):
    if not (path := DATA / f"{name}.zip").is_file():
        sys.exit(f"{path} is missing. Set AUGFORGE_TEST_DATA to the folder that holds it.")
    return path


def devices():
    """Those named, or the CPU and any GPU. Asked in a process of its own, which gives the GPU back."""
    if named := os.environ.get("DEVICES"):
        return named.split()
    asked = subprocess.run([sys.executable, "-c", "import torch; exit(not torch.cuda.is_available())"])
    return ["cpu"] if asked.returncode else ["cpu", "cuda"]


@contextmanager
def beside_deeptrash():
    """Work in a temporary folder that holds `deeptrash`, unpacked."""
    with tempfile.TemporaryDirectory() as scratch:
        shutil.unpack_archive(dataset("deeptrash"), Path(scratch, "deeptrash"))
        os.chdir(scratch)
        yield
        os.chdir(HERE)


def clear(*folders):
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def script(name, *words):
    return [sys.executable, HERE / "baselines" / f"{name}_script.py", *words]


def run(recipe, *changes, data="deeptrash", device="cpu"):
    settings = [word for change in changes for word in ("--set", change)]
    return [*AUGFORGE, "run", recipe, "--data", data, "--out", "out", "--workers", 2, "--device", device, *settings]


def measure(command, cache="cache", every=0.5):
    """`every` is the seconds between looks at its memory. Each costs some milliseconds."""
    environment, peak = os.environ | {"AUGFORGE_CACHE": str(Path(cache).resolve())}, 0
    with tempfile.TemporaryFile("w+") as printed:
        start = time.perf_counter()
        process = psutil.Popen(list(map(str, command)), env=environment, stdout=printed)
        while True:
            with suppress(psutil.TimeoutExpired):
                status = process.wait(every)
                break
            with suppress(psutil.Error):
                family = [each.memory_full_info() for each in [process, *process.children(recursive=True)]]
                peak = max(peak, sum(getattr(each, "pss", each.rss) for each in family))
        seconds = time.perf_counter() - start
        if status:
            sys.exit(f"{command} failed")
        printed.seek(0)
        return Measured(seconds, peak / 1e6, printed.read())


def alternate(one_round):
    """`one_round()` yields each contender's name and measurement in turn, so that a slow spell falls on all."""
    results = defaultdict(list)
    for _ in range(ROUNDS):
        for name, measured in one_round():
            results[name].append(measured)
    return results


def median_s(runs):
    return statistics.median(each.seconds for each in runs)


def peak_mb(runs):
    return max(each.peak_mb for each in runs)


def describe(runs):
    times = [each.seconds for each in runs]
    memory = f", {peak_mb(runs):,.0f} MB" if peak_mb(runs) else ""
    return f"{median_s(runs):.3g} s ({min(times):.3g} to {max(times):.3g}){memory}"


def row(work, ours, baseline, theirs, target=""):
    """The work, augforge's time, the baseline and its time, how many times as fast, and the target."""
    ratio = median_s(theirs) / median_s(ours)
    print(f"| {work} | {describe(ours)} | {baseline} | {describe(theirs)} | {ratio:.2f} | {target} |", flush=True)
