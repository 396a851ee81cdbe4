"""--quick lowers budgets, and its results never pass for full ones."""

import json
from pathlib import Path

import numpy as np

import augforge
from augforge.api import check
from augforge.plugin import Check, Options, Trainable, Transform
from augforge.recipe.load import load_recipe
from helpers import cli, recipe, recipe_file, yolo


class Budget(Options):
    steps: int = 100

    def for_quick_run(self):
        return self.at_most(steps=10)


class Learner(Trainable, Transform):
    Options = Budget

    def fit(self, training):
        return {"steps": np.array(self.options.steps)}

    def load(self, state):
        self.steps = int(state["steps"])

    def apply(self, sample, draw):
        draw.record(steps=self.steps)
        return sample


class Spent(Check):
    Options = Budget

    def score(self, run, device):
        return {"steps": self.options.steps}


PLUGINS = [Learner, Spent]


def built(quick):
    return augforge.run(recipe("learner", checks=["spent"]), plugins=PLUGINS, quick=quick, workers=1)


def steps_taken(run):
    return json.loads(next(run.rows("train"))["trace"])[0]["drawn"][0]["steps"], run.checks["spent"]["steps"]


def marks(run):
    pages = (run.path / "report.html", run.path / "dataset" / "README.md")
    return {run.quick, "quick" in run.checks["spent"], *("with --quick" in each.read_text() for each in pages)}


def test_a_quick_run_is_marked_and_the_full_one_replaces_it():
    yolo()
    quick = built(quick=True)
    assert (steps_taken(quick), marks(quick)) == ((10, 10), {True})
    assert quick.manifest["quick_changes"] == {"branches.made.steps[0].learner": {"steps": 10}}
    full = built(quick=False)
    assert (steps_taken(full), marks(full)) == ((100, 100), {False})


def test_a_check_is_as_quick_as_asked_whatever_the_run_was():
    yolo()
    path = built(quick=True).path
    assert steps_taken(check(path, plugins=PLUGINS)[0]) == (10, 100)
    assert steps_taken(check(path, plugins=PLUGINS, quick=True)[0]) == (10, 10)


def test_quick_never_raises_a_budget():
    small = [{"paste": {"bank": 5}}, {"cyclegan": {"train": {"steps": 1}}}, {"pseudo_label": {"steps": 3}}]
    loaded = load_recipe(recipe(*small, checks=[{"yolo": {"steps": 2}}, {"fid": {"n": 4}}]), quick=True)
    paste, cyclegan, labeller, detection, fid = (each.build() for each in (*loaded.steps, *loaded.checks))
    assert (paste.options.bank, cyclegan.options.train.steps, fid.options.n) == (5, 1, 4)
    assert (labeller.teacher.options.steps, detection.detector.options.steps) == (3, 2)


def test_quick_reaches_a_teacher_and_a_checks_detector():
    content = recipe({"pseudo_label": {"teacher": "dinov2"}}, checks=[{"detection": {"detector": "transformers"}}])
    full, quick = load_recipe(content), load_recipe(content, quick=True)
    assert quick.steps[0].build().teacher.options.steps < full.steps[0].build().teacher.options.steps
    assert quick.checks[0].build().detector.options.steps < full.checks[0].build().detector.options.steps
    assert quick.steps[0].identity() != full.steps[0].identity()


def test_a_quick_verdict_says_so_in_the_terminal_the_report_and_the_card():
    yolo(train=8, val=6)
    file = recipe_file(recipe(checks=[{"classifier": {"model": "cnn", "steps": 1, "seeds": 1}}]))
    shown = cli("run", file, "--quick", "--workers", 1).stdout
    assert "classifier (quick): " in shown
    assert "augforge run recipe.yaml  # in full" in shown
    for text in (shown, *(Path("runs/recipe", name).read_text() for name in ("report.html", "dataset/README.md"))):
        assert "A quick verdict" in text
