from pathlib import Path

import numpy as np
import pytest

import augforge
from augforge.checks.classifier import check
from augforge.checks.classifier.config import ClassifierTraining
from augforge.checks.classifier.training import small_cnn
from augforge.evaluation.crops import background_crops
from augforge.execution.local import LocalExecutor
from augforge.plugin import ComparisonOptions, experiments_of
from helpers import FLIP, cli, cli_json, install, pixels, read, recipe, recipe_file, saved, write, yolo

SWAP = """
from augforge.plugin import Sample, Transform, hookimpl

class Swap(Transform):
    def apply(self, sample, draw):
        return Sample(sample.image, None, 1 - sample.label)

@hookimpl
def augforge_augmenters():
    return {"swap": Swap}
"""


def tinted():
    """Two classes that any classifier can tell apart."""
    names = [(split, index) for split in ("train", "val") for index in range(16)]
    return write(
        {
            f"{split}/{('red', 'blue')[index % 2]}/{index}.jpg": saved(
                (pixels(seed) * [(1, 0.2, 0.2), (0.2, 0.2, 1)][index % 2]).astype(np.uint8)
            )
            for seed, (split, index) in enumerate(names)
        }
    )


def test_named_arms_show_which_branch_hurts(monkeypatch):
    install("swapper", SWAP, monkeypatch)
    tinted()
    options = {"arms": {"wrong": ["swapped"], "fine": ["flipped"]}, "steps": 60}
    branches = {"swapped": {"steps": ["swap"]}, "flipped": {"steps": [FLIP]}}
    name = recipe_file({"data": "data", "branches": branches, "checks": [{"classifier": options}]})
    assert "Intervals allow for 2 comparisons" in cli("run", name, "--workers", 1).stdout
    result = augforge.Run("runs/recipe").checks["classifier"]
    assert [arm["verdict"] for arm in result["arms"].values()] == ["hurts", "inconclusive"]
    assert result["confusion"]["baseline"] == [[8, 0], [0, 8]]
    assert result["slices"]["class"]["red"]["wrong"] == 0


@pytest.mark.parametrize("model", ["cnn", "cnn-augmented"])
def test_the_papers_cnns_learn(model):
    tinted()
    run = augforge.run(recipe(checks=[{"classifier": {"model": model, "steps": 8, "seeds": 1}}]), workers=1)
    assert run.checks["classifier"]["baseline"] > 0.9
    assert [layer.in_features for layer in small_cnn(2, model != "cnn") if hasattr(layer, "in_features")] == [
        20736,
        128,
    ]


def test_one_class_is_told_from_background_crops_that_touch_no_object():
    yolo(val=4)
    merged = {"path": "data", "classes": {"*": "litter"}}
    run = augforge.run(recipe(data=merged, checks=[{"classifier": {"steps": 5, "seeds": 1}}]), workers=1)
    assert run.checks["classifier"]["classes"] == ["litter", "(background)"]
    assert np.sum(run.checks["classifier"]["confusion"]["baseline"], axis=1).tolist() == [4, 4]
    assert all(crop.box[0] >= 30 for record in read().records() for crop in background_crops(record, 1))


def test_check_runs_only_what_is_missing_or_changed():
    tinted()
    name = recipe_file(recipe(FLIP, checks=[{"classifier": {"steps": 20, "seeds": 1}}]))
    cli("run", name, "--no-checks", "--workers", 1)
    assert "2 trainings of 20 steps" in cli("check", "runs/recipe").stderr
    assert not cli("check", "runs/recipe").stderr
    assert "2 cached" in cli("check", "runs/recipe", "--set", "checks.classifier.seeds=2").stderr
    assert "&#34;seeds&#34;: 2" in Path("runs/recipe/report.html").read_text()  # its command gives what it shows
    Path(name).unlink()
    assert len(cli_json("check", "runs/recipe")["classifier"]["seeds"]["baseline"]) == 1


def test_a_changed_source_is_scored_again_though_no_branch_drew_it():
    yolo(val=4)
    content = {"data": "data", "branches": {"one": {"count": 1}}, "checks": [{"classifier": {"steps": 2, "seeds": 1}}]}
    first = augforge.run(content, workers=1)
    key, (row,) = first.checks["classifier"]["fingerprint"], first.rows("train")
    write({f"labels/train/{int(row['source_id'].endswith('0.jpg'))}.txt": "0 0.5 0.5 0.5 0.5"})
    assert augforge.run(content, workers=1).checks["classifier"]["fingerprint"] != key


def test_folds_score_every_image_once_and_rebuild_from_the_others_alone():
    yolo(train=9, test=2)
    run = augforge.run(recipe(FLIP, copies=2, checks=[{"classifier": {"folds": 3, "steps": 5, "seeds": 1}}]), workers=1)
    assert (run.checks["classifier"]["split"], run.checks["classifier"]["held_out"]["images"]) == ("3 folds", 9)
    with experiments_of(run.for_checks(LocalExecutor("cpu", 1)), ComparisonOptions(folds=3)) as experiments:
        assert len({record.id for experiment in experiments for record in experiment.held_out}) == 9
        for experiment in experiments:
            assert (
                len(experiment.arms["augmented"])
                == 2 * len(experiment.arms["baseline"])
                == 2 * (9 - len(experiment.held_out))
            )
            trained = {record.id for records in experiment.arms.values() for record in records}
            assert not trained & {record.id for record in experiment.held_out}


def test_a_held_out_image_that_only_an_output_resembles_is_left_out():
    yolo(val=3)
    write({"images/val/1.jpg": saved(255 - pixels(0))})
    run = augforge.run(recipe({"albumentations": {"transforms": [{"InvertImg": {"p": 1}}]}}), workers=1)
    assert run.manifest["splits"]["validation"]["leaked"] == 0
    with experiments_of(run.for_checks(LocalExecutor("cpu", 1)), ComparisonOptions()) as (experiment,):
        assert [record.leaked for record in experiment.held_out] == [False, True, False]


@pytest.mark.parametrize(("limit", "used"), [(None, 48), (20, 20), (1, 16)])
def test_a_sample_of_the_added_images_keeps_their_share_and_is_no_smaller_than_the_baseline(limit, used, monkeypatch):
    tinted()
    trainings = []

    def recorded(*given):
        trainings.append(ClassifierTraining(*given))
        return trainings[-1]

    monkeypatch.setattr(check, "ClassifierTraining", recorded)
    noise = {"albumentations": {"transforms": [{"GaussNoise": {"p": 1}}]}}
    branches = {"original": {}, "noisy": {"copies": 3, "steps": [noise]}}
    options = {"steps": 5, "seeds": 1, "added_images": limit}
    augforge.run({"data": "data", "branches": branches, "checks": [{"classifier": options}]}, workers=1)
    baseline, augmented = (each.train for each in trainings)
    added = augmented[~np.isin(augmented, baseline)]
    assert (len(baseline), len(augmented), len(added), len(set(added))) == (16, 64, 48, used)
