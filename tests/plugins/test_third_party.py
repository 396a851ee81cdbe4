"""Plugins from other distributions, good and bad."""

import subprocess
import sys

import pytest

import augforge
from augforge.errors import AugforgeError
from helpers import FLIP, cli, cli_json, install, recipe, recipe_error, recipe_file, rows, yolo

PLUGIN = '''
import numpy as np
from augforge.plugin import Boxes, Check, Options, Sample, Transform, hookimpl

class Dim(Transform):
    """Makes it darker."""
    class Options(Options):
        by: int = 2
    def apply(self, sample, draw):
        draw.record(by=self.options.by)
        return {result}

class Count(Check):
    def score(self, run, device):
        return {{"count": len(list(run.rows("train")))}}

class Crash(Check):
    def score(self, run, device):
        return 1 / 0

@hookimpl
def augforge_augmenters():
    return {{"dim": Dim}}

@hookimpl
def augforge_checks():
    return {{"count": Count, "crash": Crash}}
'''
GOOD = PLUGIN.format(result="sample.with_image(sample.image // self.options.by)")


def test_an_installed_plugin_is_listed_and_runs_in_workers(monkeypatch):
    install("dimmer", GOOD, monkeypatch)
    yolo(val=2)
    assert "Makes it darker. [dimmer 1.2]" in cli("plugins").stdout
    assert cli_json("plugins", "dim")["options"]["properties"]["by"]["default"] == 2
    run = augforge.run(recipe({"dim": {"by": 3}}, checks=["count"]), workers=2)
    assert rows(run)[0]["trace"] == '[{"step": "dim", "drawn": [{"by": 3}]}]'
    assert (run.checks["count"]["count"], run.manifest["versions"]["dimmer"]) == (6, "1.2")


def test_a_broken_plugin_is_reported_and_stops_only_recipes_that_need_it(monkeypatch):
    install("aaa_broken", "import not_installed", monkeypatch)
    yolo()
    assert "aaa_broken 1.2" in cli("plugins").stderr
    assert len(rows(augforge.run(recipe(FLIP), workers=1))) == 6
    assert "aaa_broken 1.2 (aaa_broken) is broken" in recipe_error(recipe("dim"))


def test_an_installed_plugin_that_has_lost_its_hook_is_reported(monkeypatch):
    install("dimmer", GOOD.replace("@hookimpl", ""), monkeypatch)
    assert "dimmer 1.2 (dimmer) is broken: it has no @hookimpl function" in recipe_error(recipe("dim"))


def test_two_plugins_with_one_name_are_both_named(monkeypatch):
    for name in ("dimmer", "dusk"):
        install(name, GOOD, monkeypatch)
    assert "offered by dimmer 1.2 (dimmer) and dusk 1.2 (dusk)" in recipe_error(recipe("dim"))


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ("sample.image", "must return a Sample"),
        ("sample.with_image(sample.image / 2)", "must be uint8"),
        ("Sample(sample.image)", "lost the image's boxes"),
        ("Sample(sample.image, sample.boxes.moved(sample.boxes.xyxy * np.nan))", "must be finite"),
        ("Sample(sample.image, Boxes(sample.boxes.xyxy, [9]))", "labels must be from 0 to 1"),
    ],
)
def test_a_bad_result_names_the_plugin_and_the_image(result, cause, monkeypatch, tmp_path):
    install("dimmer", PLUGIN.format(result=result), monkeypatch)
    yolo()
    message = cli("run", recipe_file(recipe("dim")), "--workers", 1, status=1).stderr
    assert "steps[0].dim failed on images/train/0.jpg" in message
    assert cause in message
    assert not (tmp_path / "runs/recipe/dataset").exists()


def test_on_error_skip_records_the_outputs_that_a_step_failed_on(monkeypatch):
    install("dimmer", PLUGIN.format(result="sample if sample.boxes.labels[0] else 1 / 0"), monkeypatch)
    yolo()
    run = augforge.run(recipe("dim", on_error="skip"), workers=1)
    assert len(rows(run)) == len(run.manifest["skipped"]) == 3
    assert "ZeroDivisionError" in run.manifest["skipped"][0]["reason"]


def test_a_failed_check_leaves_the_dataset_and_the_other_checks_whole(monkeypatch):
    install("dimmer", GOOD, monkeypatch)
    yolo()
    with pytest.raises(AugforgeError, match='the check "crash" failed: ZeroDivisionError'):
        augforge.run(recipe(FLIP, checks=["crash", "count"]), out="run", workers=1)
    assert augforge.Run("run").checks["count"]["count"] == 6


def test_a_recipe_imports_only_the_plugins_that_it_names():
    code = f"""
import sys
from augforge.recipe.load import load_recipe
load_recipe({recipe(FLIP)!r})
print(*{{"albumentations", "kornia", "torch", "datasets", "ultralytics"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "albumentations\n"
