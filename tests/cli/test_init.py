"""The recipe that `init` writes."""

import re
import sys
from pathlib import Path

import pytest

import augforge
from augforge.data.load import load
from augforge.recipe.load import load_recipe
from helpers import ROW, cli, ids, photo, read, write, yolo


def init(data="data"):
    result = cli("init", data, "--out", "start.yaml")
    return load_recipe("start.yaml"), result.output


def uncomment(pattern):
    text, count = re.subn(rf"# ({pattern})", r"\1", Path("start.yaml").read_text())
    assert count
    Path("start.yaml").write_text(text)
    return load_recipe("start.yaml")


def names(steps):
    return [step.name for step in steps]


def classes(count):
    return write({f"{name}/{i}.jpg": photo(i + 50 * len(name)) for name in ("a", "bb") for i in range(count)})


def footage(*videos):
    frames = [f"{video}_frame{frame:06}" for video in videos for frame in range(24)]
    images = {f"{name}.jpg": photo(seed) for seed, name in enumerate(frames)}
    return write(images | {f"{name}.txt": ROW for name in frames} | {"classes.txt": "bottle"})


@pytest.mark.parametrize(
    "make",
    [
        lambda: yolo(val=2),
        lambda: yolo(train=30),
        lambda: yolo(train=0, test=3),
        lambda: classes(3),
        lambda: write({"a.jpg": photo()}, "my: #1\u2028 set"),
    ],
    ids=["splits", "no splits", "test alone", "classes", "an odd name"],
)
def test_init_writes_a_recipe_that_runs_as_it_is(make):
    recipe, _ = init(data := make())
    cli("run", "start.yaml", "--no-checks", "--workers", 1)
    run = augforge.Run("runs/start")
    assert run.manifest["branches"]["classical"]["rows"] > 0
    assert run.branches == ["original", "classical"]
    assert bool(recipe.checks) == ("validation" in run.manifest["splits"])
    assert "exists" in cli("init", data, "--out", "start.yaml", status=2).stderr


def test_paste_is_a_comment_that_works_once_uncommented():
    assert "paste" not in names(init(yolo(train=30))[0].steps)
    assert "paste" in names(uncomment("pasted:|  ").steps)


def test_faults_are_listed_and_skipped_only_if_the_user_chooses():
    yolo()
    _, said = init(write({"labels/train/1.txt": "9 1 1 1 1"}))
    assert "data/labels/train/1.txt:1" in said
    assert "are skipped" not in said
    cli("run", "start.yaml", "--workers", 1, status=2)
    assert len(load(uncomment("on_error").data).records()) == 5


def test_the_check_that_gives_a_verdict_is_on():
    assert names(init(yolo(val=2))[0].checks) == ["fid", "yolo"]


def test_labelled_images_get_the_classifier():
    assert names(init(classes(15))[0].checks) == ["fid", "classifier"]


def test_without_the_yolo_extra_the_classifier_stands_in(monkeypatch):
    monkeypatch.setitem(sys.modules, "ultralytics", None)  # how Python itself marks a module as absent
    recipe, said = init(yolo(val=2))
    assert names(recipe.checks) == ["fid", "classifier"]
    assert "augforge[yolo]" in said


@pytest.mark.parametrize(
    "validation",
    [
        {},
        {f"images/val/{i}.jpg": photo(i) for i in range(3)} | {f"labels/val/{i}.txt": ROW for i in range(3)},
        {f"images/val/{i}.jpg": photo(500 + i) for i in range(3)},
    ],
    ids=["none", "all leaked", "not annotated"],
)
def test_validation_comes_from_train_alone(validation):
    yolo(train=24, test=6)
    before = ids(read(write(validation)))
    after = ids(load(init()[0].data))
    assert after["test"] == before["test"]
    assert sorted(after["train"] + after["validation"]) == before["train"]


def test_the_suggested_splits_leave_test_alone():
    yolo(train=10, val=4, test=4)
    init(write({"images/val/0.jpg": photo(0)}))
    source = load(uncomment("split:").data)
    assert ids(source)["test"] == ids(read())["test"]
    assert not any(record.leaked for record in source.records())


def test_too_few_to_spare_for_validation_are_scored_on_test():
    recipe, _ = init(yolo(train=6, test=3))
    assert ids(load(recipe.data)) == ids(read())
    assert [check.resolved()[check.name]["split"] for check in recipe.checks] == ["test", "test"]


def test_two_videos_are_never_spread():
    recipe, said = init(footage("dive1", "dive2"))
    assert sorted(sorted({name[:5] for name in each}) for each in ids(load(recipe.data)).values()) == [
        ["dive1"],
        ["dive2"],
    ]
    assert "too few separate videos" in said


def test_one_video_is_not_split_and_the_user_hears_how_to():
    recipe, said = init(footage("dive"))
    assert (list(load(recipe.data).splits), names(recipe.checks)) == (["train"], [])
    assert "`pattern`" in said
