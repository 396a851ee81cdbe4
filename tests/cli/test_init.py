"""The recipe that `init` writes."""

import re
import sys
from pathlib import Path

import pytest

import augforge
from augforge.data.load import load
from augforge.recipe.load import load_recipe
from helpers import ROW, cli, ids, photo, read, video, write, yolo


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


def unannotated(count):
    """An empty label file shows that this dataset's backgrounds have one, so images without any are not annotated."""
    frames = {f"images/train/free{index}.jpg": photo(300 + index) for index in range(count)}
    return write(frames | {"labels/train/0.txt": ""}, yolo(train=4, val=3))


def branches(recipe):
    return {each.name: (each.resolved().get("source"), each.share, names(each.steps)) for each in recipe.branches}


def test_unannotated_images_and_footage_get_branches_that_a_teacher_labels():
    recipe, said = init(unannotated(9))
    wanted = {"original": (None, 0.2, []), "footage": ({"annotated": False}, None, ["pseudo_label"])}
    assert branches(recipe) == wanted and "label 9 frames" in said
    cli("init", "data", "--footage", video("#1 dive.mp4", [500, 501]), "--out", "more.yaml")
    assert branches(load_recipe("more.yaml")) == wanted | {"more": ({"path": "#1 dive.mp4"}, None, ["pseudo_label"])}
    without_teacher = ["--set", "branches.footage.steps=[]", "--set", "branches.more.steps=[]"]
    cli("run", "more.yaml", "--no-checks", "--workers", 1, *without_teacher)
    assert [each["rows"] for each in augforge.Run("runs/more").manifest["branches"].values()] == [4, 9, 2]


def test_a_few_frames_do_not_displace_the_classical_branch():
    cli("init", yolo(val=2), "--footage", video("dive.mp4", [500, 501]), "--out", "start.yaml")
    found = branches(load_recipe("start.yaml"))
    assert list(found) == ["original", "footage", "classical"] and found["footage"][0] == {"path": "dive.mp4"}


def test_frames_that_would_all_be_left_out_get_no_branch():
    recipe, said = init(write({"images/train/twin.jpg": photo(100_000)}, unannotated(0)))
    assert list(branches(recipe)) == ["original", "classical"] and "with a near-duplicate in train" in said
    assert "Give other footage" in cli("init", "data", "--footage", "data/images/val", status=2).stderr


def test_a_few_unannotated_images_get_no_teacher():
    assert list(branches(init(unannotated(1))[0])) == ["original", "classical"]


def test_data_without_boxes_gets_no_footage_branch_and_missing_footage_is_named():
    assert "pseudo_label" not in names(init(write({f"{seed}.jpg": photo(seed) for seed in range(3)}))[0].steps)
    assert "has none to train on" in cli("init", "data", "--footage", video("a.mp4", [9]), status=2).stderr
    assert "dives: no such file" in cli("init", yolo("boxes"), "--footage", "dives", status=2).stderr
    assert not [*Path().glob("data.yaml"), *Path().glob("boxes.yaml")]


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
