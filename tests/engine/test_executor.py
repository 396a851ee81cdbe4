"""The local executor: cores, threads, GPU shares, and fits side by side."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

import augforge
from augforge.execution.local import LocalExecutor
from augforge.plugin import Task, progress, say
from helpers import cli, recipe_file, write, yolo


def meeting():
    def meet(name, count, device):
        """Returns once `count` tasks are running at the same time."""
        Path(f"{name}.here").touch()
        deadline = time.monotonic() + 60
        while len(list(Path().glob("*.here"))) < count:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return device

    return meet


@pytest.mark.parametrize(("workers", "asked", "threads"), [(1, "4", 1), (4, "1", 1), (4, "", 1), (4, "2", 2)])
@pytest.mark.parametrize("isolated", [False, True])
def test_a_training_keeps_to_workers_and_omp_num_threads(workers, asked, threads, isolated, monkeypatch):
    import torch

    def count(device):
        import cv2
        import torch

        return torch.get_num_threads(), cv2.getNumThreads(), os.getpid()

    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    before = torch.get_num_threads()
    with LocalExecutor("cpu", workers) as executor:
        ((_, (*found, process)),) = executor.map([Task(count, executor.training_cores, isolated=isolated)])
    assert (found, process != os.getpid(), torch.get_num_threads()) == ([threads] * 2, isolated, before)


class TwoGpus(LocalExecutor):
    gpus = ["gpu:0", "gpu:1"]  # the tasks only look at the name


def test_tasks_spread_over_gpus_and_share_one_where_they_fit():
    def alone(device):
        (mark := Path(device.replace(":", "-"))).mkdir()
        time.sleep(0.3)
        mark.rmdir()
        return device

    with TwoGpus("auto", 4) as executor:
        halves = [Task(partial(meeting(), name, 4), gpu=0.5) for name in "abcd"]
        assert sorted(device for _, device in executor.map(halves)) == ["gpu:0", "gpu:0", "gpu:1", "gpu:1"]
        assert {device for _, device in executor.map([Task(alone, gpu=1) for _ in range(5)])} == {"gpu:0", "gpu:1"}


def test_what_a_worker_says_is_shown(capsys, monkeypatch):
    def work(device):
        say("a remark")
        with progress("Counting", 3, "steps") as advance:
            advance(3)

    monkeypatch.setattr("augforge.progress.QUICK_S", 0)
    with LocalExecutor("cpu", 2) as executor:
        list(executor.map([Task(work), Task(work)], "Both"))
    said = capsys.readouterr().err
    assert said.count("a remark") == 2 and "Both: 6/6 steps" in said


FITS = """
import pathlib, time
import numpy as np
from augforge.plugin import ImageSet, Options, Trainable, Transform

class Meet(Trainable, Transform):
    class Options(Options):
        name: str
        after: str = ""

    def image_sets(self):
        return {"earlier": ImageSet(branch=self.options.after)} if self.options.after else {}

    def fit(self, training):
        if self.options.after:
            return {"level": training.image_sets["earlier"][0].image[0, 0, 0] + 50}
        pathlib.Path(f"{self.options.name}.here").touch()
        deadline = time.monotonic() + 60
        while len(list(pathlib.Path().glob("*.here"))) < 2:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return {"level": np.uint8(100)}

    def load(self, state):
        self.level = state["level"]

    def apply(self, sample, draw):
        return sample.with_image(sample.image * 0 + self.level)
"""


def test_independent_fits_run_side_by_side_and_a_dependent_one_waits(tmp_path):
    yolo()
    write({"meet.py": f"{FITS}# {tmp_path}"}, ".")
    steps = {"a": {"name": "a"}, "c": {"name": "c", "after": "a"}, "b": {"name": "b"}}
    content = {"data": "data", "branches": {name: {"steps": [{"meet": each}]} for name, each in steps.items()}}
    cli("run", recipe_file(content), "--plugin", "meet.py", "--workers", 2)
    levels = {row["branch"]: row["image"].getpixel((0, 0))[0] for row in augforge.Run("runs/recipe").dataset["train"]}
    assert levels == {"a": 100, "b": 100, "c": 150}


def test_workers_that_were_started_early_get_the_tasks_even_if_preparing_failed():
    def prepare():
        Path(f"{os.getpid()}.warm").touch()
        raise RuntimeError

    with LocalExecutor("cpu", 2) as executor:
        executor.warm_up(prepare)
        workers = {result for _, result in executor.map([Task(lambda _: os.getpid()) for _ in range(2)])}
    assert workers == {int(path.stem) for path in Path().glob("*.warm")}


CTRL_C_ON_RETURN = """
import signal, sys
from augforge.execution.local import LocalExecutor
from augforge.plugin import Task

def press(frame, event, _):
    if (event, frame.f_code.co_name) == ("return", sys.argv[1]):
        sys.setprofile(None)
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with LocalExecutor("cpu", 2) as executor:
        sys.setprofile(press)
        executor.warm_up(int) if sys.argv[2] == "warm" else None
        list(executor.map([Task(len) for _ in range(4)]))
except KeyboardInterrupt:
    import multiprocessing
    print(len(multiprocessing.active_children()), "workers left")
"""


@pytest.mark.parametrize("start", ["warm", "cold"])
@pytest.mark.parametrize("function", ["_adjust_process_count", "submit", "shutdown"])
def test_ctrl_c_inside_the_pool_stops_every_worker_and_ends_the_program(function, start):
    done = subprocess.run([sys.executable, "-c", CTRL_C_ON_RETURN, function, start], capture_output=True, timeout=60)
    assert (done.stdout.strip(), done.stderr) == (b"0 workers left", b"")
