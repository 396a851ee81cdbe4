"""Samplers, and augmenters that learn."""

import json
from pathlib import Path

import numpy as np
import pytest

import augforge
from augforge.plugin import Boxes, Options, Sample, Sampler, Trainable, Transform
from helpers import FLIP, cli, photo, read, recipe, recipe_file, rows, snapshot, write, yolo

LEARNER = """
import os
from pathlib import Path
import numpy as np
from augforge.plugin import Options, Trainable, Transform

class Learner(Trainable, Transform):
    class Options(Options):
        rounds: int = 4
        gain: float = 1

    def fit_options(self):
        return self.options.rounds

    def fit(self, training):
        checkpoint = training.scratch / "step"
        for step in training.steps(self.options.rounds, int(checkpoint.read_text()) if checkpoint.exists() else 0):
            if step == 2 and os.environ.get("STOP"):
                raise KeyboardInterrupt
            print(step, len(training.samples), file=open("log", "a"), flush=True)
            checkpoint.write_text(str(step + 1))
        return {"mean": np.mean([sample.image for sample in training.samples])}

    def load(self, state):
        self.mean = float(state["mean"])

    def apply(self, sample, draw):
        draw.record(mean=self.mean * self.options.gain)
        return sample
"""


@pytest.fixture
def learn(tmp_path):
    """Runs the recipe, and returns the steps that were trained for it."""
    write({"learner.py": f"{LEARNER}# {tmp_path}"}, ".")  # so that no other test's fit is found
    yolo(train=4, val=3)
    name = recipe_file(recipe("learner"))

    def run(*changes, status=0):
        Path("log").write_text("")
        flags = [word for change in changes for word in ("--set", change)]
        cli("run", name, "--plugin", "learner.py", "--workers", 1, *flags, status=status)
        return Path("log").read_text().splitlines()

    return run


def test_a_fit_sees_training_images_only_and_is_redone_only_for_what_it_depends_on(learn):
    assert learn() == ["0 4", "1 4", "2 4", "3 4"]
    write({"images/val/0.jpg": photo(77)})
    assert not learn("branches.made.copies=3", "branches.made.steps.learner.gain=2")
    assert learn("seed=1")
    assert learn("branches.made.steps.learner.rounds=1")
    before = rows(augforge.Run("runs/recipe"))[0]["trace"]
    write({"images/train/3.jpg": photo(78)})
    assert learn("branches.made.steps.learner.rounds=1")
    assert rows(augforge.Run("runs/recipe"))[0]["trace"] != before


def test_an_interrupted_fit_finds_its_checkpoint(learn, monkeypatch):
    monkeypatch.setenv("STOP", "1")
    assert learn(status=1) == ["0 4", "1 4"]
    monkeypatch.delenv("STOP")
    assert learn() == ["2 4", "3 4"]


def test_folds_fit_again_on_their_own_training_images(learn):
    steps = learn("branches.made.steps.learner.rounds=1", "checks=[{classifier: {folds: 2, seeds: 1, steps: 2}}]")
    assert sum(int(line.split()[1]) for line in steps[1:]) == 7


def test_a_fit_that_diverged_stops_the_run():
    class Diverging(Trainable, Transform):
        load = apply = None

        def fit(self, training):
            return {"weights": np.array([np.nan])}

    yolo()
    with pytest.raises(augforge.AugforgeError, match=r'diverging failed to fit: .*"weights" holds NaN'):
        augforge.run(recipe("diverging"), plugins=[Diverging])


def blob():
    class Blob(Sampler):
        class Options(Options):
            annotated: bool = True

        def sample(self, draws):
            boxes = Boxes([[2, 4, 12, 9]], [self.classes.index("can")]) if self.options.annotated else None
            return [Sample(draw.rng.integers(0, 256, (20, 30, 3), np.uint8), boxes) for draw in draws]

    return Blob


def test_a_sampler_makes_an_exact_count_without_sources_and_later_steps_carry_its_boxes():
    yolo(train=2)
    content = {"data": "data", "branches": {"made": {"count": 300, "steps": ["blob", FLIP]}}}
    for workers in (1, 2):
        made = rows(augforge.run(content, out=str(workers), plugins=[blob()], workers=workers))
    assert len({row["id"] for row in made}) == len({row["image"]["bytes"] for row in made}) == 300
    assert {(row["source_id"], json.dumps(row["objects"])) for row in made} == {
        (None, '{"bbox": [[18.0, 4.0, 10.0, 5.0]], "category": [1]}')
    }
    assert rows(augforge.Run("1")) == made


def test_sampled_frames_that_are_not_annotated_stay_out_of_exports():
    yolo(train=2)
    branches = {"original": {}, "made": {"count": 3, "steps": [{"blob": {"annotated": False}}]}}
    augforge.run({"data": "data", "branches": branches}, out="run", plugins=[blob()], workers=1)
    assert "Left out 3 images not annotated" in cli("export", "run", "--format", "coco", "--to", "out").stdout
    assert len(read("out").records()) == 2


def test_a_sampler_must_come_first():
    with pytest.raises(augforge.UserError, match=r"steps\[1\]\.blob: a sampler .* must come first"):
        augforge.run(recipe(FLIP, "blob"), plugins=[blob()])
    assert not snapshot(".")


def test_splitting_a_run_again_keeps_sampled_frames_in_train():
    yolo(train=10)
    branches = {"original": {}, "made": {"count": 30, "steps": ["blob"]}}
    augforge.run({"data": "data", "branches": branches}, out="run", plugins=[blob()], workers=1)
    splits = read("run", split={}).splits
    assert {record.columns["branch"] for split in ("validation", "test") for record in splits[split]} == {"original"}
    assert len(read("run", split={}).records()) == 40
