"""A run's plan, and what can be seen before its fits end."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import augforge
from augforge.checks.script_progress import wait_showing_progress
from augforge.interfaces.registry import Registry
from augforge.plugin import Workload
from augforge.progress import Bar, listener
from augforge.recipe.load import load_recipe
from helpers import FLIP, cli, photo, recipe, recipe_file, snapshot, write, yolo

PLUGINS = """
import pathlib, time
import numpy as np
from augforge.plugin import Check, ImageSet, Options, Trainable, Transform

def keep(name):
    for file in pathlib.Path("out").glob("*.*"):
        if file.is_file():
            pathlib.Path(f"{name}-{file.name}").write_bytes(file.read_bytes())

class Slow(Trainable, Transform):
    class Options(Options):
        seconds: float | None = 600.0
        after: str = ""
        wait_for_shards: int = 0
        fail: bool = False

    fit_activity = "pondering"

    def image_sets(self):
        return {"earlier": ImageSet(branch=self.options.after)} if self.options.after else {}

    def fit_seconds(self, workload):
        return self.options.seconds

    def fit(self, training):
        print(self.options.seconds, file=open("fits", "a"), flush=True)
        keep("fitting")
        assert not self.options.fail
        deadline = time.monotonic() + 60
        while len(list(pathlib.Path("out/.augforge/shards").glob("*.parquet"))) < self.options.wait_for_shards:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return {"level": np.array(1)}

    def load(self, state):
        pass

    def apply(self, sample, draw):
        return sample

class First(Check):
    def score(self, run, device):
        return {"found": "the first score"}

class Second(Check):
    def score(self, run, device):
        keep("scoring")
        return {}
"""


@pytest.fixture
def command(tmp_path):
    yolo(train=6, val=3)
    write({"images/val/0.jpg": photo(0)})
    write({"mine.py": f"{PLUGINS}# {tmp_path}", "fits": ""}, ".")  # so that no other test's fit is found
    branches = {"flipped": {"copies": 2, "steps": [FLIP]}, "learnt": {"steps": ["slow"]}}
    recipe_file({"data": "data", "branches": branches, "checks": ["first", "second"]})

    def call(name, *words, workers=1, status=0):
        flags = ["--out", "out", "--workers", workers] if name == "run" else []
        return cli(name, "recipe.yaml", "--plugin", "mine.py", *flags, *words, status=status)

    return call


def stages(*overrides):
    plan = augforge.plan("recipe.yaml", out="out", plugins=["mine.py"], overrides=overrides)
    return {f"{each.kind} {each.name}": each.state for each in plan.stages}


def fits():
    return Path("fits").read_text().split()


def test_plan_prints_leaks_stages_and_times_and_writes_nothing(command):
    before = snapshot(".")
    shown = command("run", "--plan").stdout
    assert "Leaks: 1 of 3 in validation" in shown and "pondering" in shown and "12 images" in shown
    assert "min" in shown and "3 stages of unknown length" in shown
    assert {name: data for name, data in snapshot(".").items() if "__pycache__" not in name} == before
    assert not Path("out").exists()


def test_the_plan_says_what_is_cached(command):
    shared = "branches.original={share: 0.5}"
    assert set(stages(shared).values()) == {"to do"}
    command("run", "--set", shared)
    assert set(stages(shared).values()) == {"cached"}
    left = {name for name, state in stages(shared, "branches.flipped.copies=3").items() if state == "to do"}
    assert left == {"build flipped", "build original", "check first", "check second"}


def test_leaks_a_preview_and_a_report_come_before_the_fit_and_the_report_grows(command):
    said = command("run").stderr
    assert said.index("Leaks: 1 of 3") < said.index("A preview of flipped") < said.index("learnt: pondering, from 6")
    assert "steps[" not in said and Path("fitting-preview.png").exists()
    first, second, last = (Path(f"{each}report.html").read_text() for each in ("fitting-", "scoring-", "out/"))
    assert "has not finished" in first and "Leaks: 1 of 3" in first and "data:image/jpeg" in first
    assert "the first score" in second and "Not scored yet: <b>second</b>" in second
    assert "Not scored yet" not in last


def test_a_failed_run_says_so_or_gives_the_last_run_its_report_back(command):
    fail = "--set", "branches.learnt.steps.slow.fail=true"
    command("run", *fail, status=1)
    assert "This run stopped" in Path("out/report.html").read_text()
    command("run")
    report = Path("out/report.html").read_bytes()
    command("run", *fail, status=1)
    assert Path("out/report.html").read_bytes() == report


def test_a_users_own_preview_png_stays(command):
    write({"preview.png": b"mine"}, "out")
    command("run")
    assert Path("out/preview.png").read_bytes() == b"mine"


def test_preview_waits_for_a_long_fit_only_when_asked(command):
    later = "--set", "branches.later={steps: [{slow: {seconds: 1, after: learnt}}]}"
    untold = "--set", "branches.untold={steps: [{slow: {seconds: null}}]}"
    assert "Not shown: learnt, later. --fit" in command("preview", *later, *untold).stderr
    assert fits() == ["None"]
    command("preview", "--fit")
    assert "Not shown" not in command("preview").stderr
    assert fits() == ["None", "600.0"]


def test_the_longest_fit_starts_first(command):
    command("run", "--set", "branches.later={steps: [{slow: {seconds: 900}}]}")
    assert fits() == ["900.0", "600.0"]


def test_a_core_that_the_fits_leave_free_builds_shards(command):
    said = command("run", "--set", "branches.learnt.steps.slow.wait_for_shards=3", workers=2).stderr
    assert "Reusing" not in said
    assert augforge.Run("out").manifest["splits"]["train"]["rows"] == 18


def test_every_built_in_estimates_its_time():
    work = Workload(100, 0.2, [80, 40], branches={"made": 100}, held_out={"validation": 40}, cores=2)
    for spec in Registry().working("augmenter")[0]:
        if spec.distribution == "augforge":
            (step,) = load_recipe(recipe({spec.name: dict(spec.load().example)})).steps
            assert step.build().output_seconds(work) > 0, spec.name
            assert not step.learns or step.build().fit_seconds(work) >= 0, spec.name
    checks = ["yolo", "fid", "realism", "classifier", {"detection": {"detector": "transformers"}}]
    full, quick = (load_recipe(recipe(checks=checks), quick=each).checks for each in (False, True))
    for one, other in zip(full, quick, strict=True):
        assert one.build().score_seconds(work) >= other.build().score_seconds(work) > 0


def test_without_its_data_the_flagship_offers_the_demo():
    assert "--data demo" in cli("run", "deeptrash", status=2).stderr


def test_a_rate_leaves_out_start_up_and_a_slow_one_is_in_seconds_each(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr("augforge.progress.time", type("Clock", (), {"monotonic": lambda: now[0]}))
    bar = Bar("Training", "steps")
    for now[0], done in ((1000, 1), (1040, 2)):
        bar.update(done, 5)
    assert capsys.readouterr().err.splitlines()[-1] == "Training: 2/5 steps, 40.0 s each, 0:02:00 left"


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("Transferred 3/9 items\n\r\x1b[K  1/4 0G 7/8\r  2/4\nEpoch 3/4\n1/2", [(0, 4), (1, 4), (2, 4), (4, 4)]),
        ("2027/01 loss 0.5", []),
    ],
)
def test_a_scripts_counts_become_its_progress(printed, shown, monkeypatch):
    monkeypatch.setattr("augforge.progress.SEND_EVERY_S", -1)
    token = listener.set((events := []).append)
    with Path("log").open("wb") as log:
        program = f"import os; os.write(1, {os.fsencode(printed)!r})"
        wait_showing_progress(subprocess.Popen([sys.executable, "-c", program], stdout=log), Path("log"))
    listener.reset(token)
    assert list(dict.fromkeys((each["done"], each["total"]) for each in events)) == [(0, 0), *shown]
