"""Real trainings of a few steps. Whether the detector learns is for `benchmarks/controls.py`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import augforge
from augforge.checks.yolo.environment import configure, worker_environment
from augforge.checks.yolo.options import TrainConfig
from augforge.plugin import run_isolated
from helpers import FLIP, cli, photo, read, recipe, recipe_file, write, yolo

QUICK = {"seeds": 2, "steps": 12, "size": 64, "batch": 2}
CONTENT = {"data": "data", "branches": {"original": {}, "flipped": {"copies": 7, "steps": [FLIP]}}}


def trainings(run, arm, name="training.json"):
    return [json.loads((run.path / folder / name).read_bytes()) for folder in run.checks["yolo"]["files"][arm]]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("yolo")
    write({"images/val/0.jpg": photo(0)}, yolo(folder / "data", train=5, val=6, test=4))
    return augforge.run(CONTENT | {"checks": [{"yolo": QUICK}]}, folder / "data", folder / "run", workers=1)


def test_arms_of_different_sizes_take_equal_steps_at_equal_rates_from_equal_weights(run):
    baseline, augmented = trainings(run, "baseline"), trainings(run, "augmented")
    for small, large in zip(baseline, augmented, strict=True):
        assert (small["training_images"], large["training_images"]) == (5, 40)
        assert small["optimiser_steps"] == large["optimiser_steps"] == len(small["learning_rates"]) == 12
        assert small["images_seen"] == large["images_seen"] == 24
        assert small["learning_rates"] == large["learning_rates"]
        assert small["initial_weights"] == large["initial_weights"]
        assert small["losses"] != large["losses"]
    assert baseline[0]["initial_weights"] != baseline[1]["initial_weights"]
    assert baseline[0]["learning_rates"][-1] < max(baseline[0]["learning_rates"]) / 5


def test_the_result_counts_leaks_and_has_slices_weights_and_detections(run):
    result = run.checks["yolo"]
    assert {"baseline", "augmented", "difference", "interval", "verdict"} <= set(result)
    assert (result["split"], result["held_out"]) == ("validation", {"images": 5, "groups": 5, "leaked": 1})
    assert set(result["supplied_split"]) == set(result["overall"]["mAP50-95"]) == {"baseline", "augmented"}
    slices = result["slices"]
    assert (list(slices["class"]), list(slices["look"])) == (["bottle", "can"], ["dark", "hazy", "colour_cast"])
    assert slices["size"]["large"]["mAP50"]["baseline"] is None
    assert result["still_found"]["flipped"]["images"] == 35
    assert (run.path / result["files"]["baseline"][0] / "model.safetensors").is_file()
    found = trainings(run, "baseline", "detections.json")[0]
    assert found
    assert {each["id"] for each in found} <= {row["id"] for row in run.rows("validation")}


def test_another_recipe_on_the_same_data_retrains_nothing_it_shares(run):
    other = recipe(data=str(run.path.parent / "data"), checks=[{"yolo": QUICK | {"split": "test"}}])
    assert "training" not in cli("run", recipe_file(other), "--workers", 1).stderr
    result = augforge.Run("runs/recipe").checks["yolo"]
    assert (result["split"], result["held_out"]["images"], result["difference"]) == ("test", 4, 0)


def test_a_training_that_is_done_again_gives_the_same_weights(run, cache, monkeypatch):
    shutil.copytree(run.path, "again")
    Path("again/checks.json").unlink()
    shutil.rmtree("again/checks")
    shutil.copytree(cache / "hub", "cache/hub", symlinks=True)
    monkeypatch.setenv("AUGFORGE_CACHE", str(Path("cache").resolve()))
    cli("check", "again", "--set", "checks.yolo.seeds=1", "--workers", 1)
    first, second = (each.path / each.checks["yolo"]["files"]["augmented"][0] for each in (run, augforge.Run("again")))
    assert (first / "model.safetensors").read_bytes() == (second / "model.safetensors").read_bytes()


def test_a_gpus_batches_are_made_by_child_processes_of_the_worker():
    yolo()
    config, records = TrainConfig("mobilenet", 2, 64, 2, 8, 1e-3, True, "cuda:0", 2), read().records()

    def fed():
        configure()
        import psutil
        from ultralytics.cfg import get_cfg

        from augforge.checks.yolo.training import _batches

        return [
            (each["img"].shape, len(psutil.Process().children())) for each in _batches(config, records, 0, get_cfg())
        ]

    assert run_isolated(fed) == [((2, 3, 64, 64), 2)] * 8


def test_any_ultralytics_model_trains_and_online_augmentation_can_be_off():
    yolo(val=2)
    save = "from ultralytics import YOLO; YOLO('yolo11n.yaml').save('mine.pt')"
    subprocess.run([sys.executable, "-c", save], env=os.environ | worker_environment(), check=True)
    options = QUICK | {"seeds": 1, "steps": 2, "model": "mine.pt", "online_augmentation": False}
    run = augforge.run(recipe(FLIP, checks=[{"yolo": options}]), workers=1)
    assert trainings(run, "augmented")[0]["optimiser_steps"] == 2
    assert run.checks["yolo"]["reason"].startswith("One seed gives no verdict")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "absent.pt"}, 'no file "absent.pt"'),
        ({"model": "yolo11n-cls.yaml"}, "Ultralytics cannot use it"),
        ({"split": "test"}, "the test split has no labelled object"),
        ({"arms": {"a": ["mad"]}}, 'no branch "mad". Did you mean "made"?'),
    ],
)
def test_what_is_missing_is_reported_before_the_build(options, cause):
    yolo(val=2)
    write({f"images/test/{index}.jpg": photo(50 + index) for index in range(2)})
    assert cause in cli("run", recipe_file(recipe(FLIP, checks=[{"yolo": options}])), status=2).stderr
    assert not Path("runs").exists()
