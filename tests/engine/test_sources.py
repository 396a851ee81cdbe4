"""Branches that start from images of their own, their shares, and the held-out set that they must leave whole."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import augforge
from augforge.engine.shares import rows_for_shares
from augforge.errors import UserError
from augforge.views.preview import GAP, TILE
from helpers import (
    FLIP,
    ROW,
    cli,
    photo,
    pixels,
    read,
    recipe_error,
    recipe_file,
    rows,
    saved,
    video,
    write,
    yolo,
    zipped,
)

PLUGINS = """
import numpy as np
from augforge.plugin import Boxes, Detector, ImageSet, Options, Trainable, Transform, array_text, text_array

class Teach(Trainable, Transform):
    class Options(Options):
        learn_from: str = ""
        fussy: bool = False

    def image_sets(self):
        return {"made": ImageSet(branch=self.options.learn_from)} if self.options.learn_from else {}

    def fit(self, training):
        return {"saw": text_array({
            "labelled": [each.name for each in training.samples if each.boxes],
            "others": [each.name for each in training.samples if not each.boxes],
            "made": [each.name for each in training.image_sets.get("made", ())],
        })}

    def load(self, state):
        self.saw = array_text(state["saw"])

    def apply(self, sample, draw):
        draw.record(**self.saw)
        if self.options.fussy and sample.image.mean() > 128:
            draw.reject("it is bright")
        return sample if sample.boxes else sample.with_boxes(Boxes([[5, 5, 25, 25]], [0]))

class Fixed(Detector):
    def fit(self, images, seed, folder):
        assert all(each.boxes is not None for each in images)

    def load(self, folder):
        pass

    def predict(self, images):
        return [Boxes([[10, 10, 30, 30]], [0], scores=[0.9]) for _ in images]
"""
DATA = {"path": "data", "unlabelled": "unknown"}
FOOTAGE = {"source": {"annotated": False}, "steps": ["teach"]}
CHECK = {"detector": "fixed", "seeds": 1}
HELD_OUT = 100_000  # the first validation picture's seed


@pytest.fixture(autouse=True)
def data():
    """Four labelled training images and ten that are not: one a held-out image's twin, and one from its video."""
    write({"plugins.py": PLUGINS}, ".")
    files = {f"images/train/free{index}.jpg": photo(300 + index) for index in range(8)}
    files["images/train/twin.jpg"] = saved(pixels(HELD_OUT), quality=60)
    files["images/train/reef_frame000010.jpg"] = photo(400)
    files |= {"images/val/reef_frame000900.jpg": photo(401), "labels/val/reef_frame000900.txt": ROW}
    write(files, yolo(train=4, val=3))


def build(branches, data=DATA, **rest):
    content = {"data": data, "branches": branches, **rest}
    return augforge.run(content, out="run", plugins=["plugins.py"], workers=1, overwrite=True)


def sources(run, branch):
    return sorted(row["source_id"].removeprefix("images/train/") for row in rows(run) if row["branch"] == branch)


def fit_saw(run, branch):
    return json.loads(next(row for row in rows(run) if row["branch"] == branch)["trace"])[0]["drawn"][0]


def leaked(run):
    return [row["source_id"] for row in rows(run, "validation") if row["leaked"]]


FREE = [f"free{index}.jpg" for index in range(8)]
LABELLED = [f"{index}.jpg" for index in range(4)]


def test_each_unannotated_image_comes_once_a_copy_and_the_fit_learns_from_the_labelled_ones():
    run = build({"original": {}, "footage": FOOTAGE | {"copies": 2}})
    assert sources(run, "footage") == sorted(FREE * 2) and len(sources(run, "original")) == 14
    assert fit_saw(run, "footage")["labelled"] == [f"images/train/{name}" for name in LABELLED]


def test_a_source_may_be_classes_or_the_annotated_images_with_a_limit_or_a_count():
    run = build(
        {
            "cans": {"source": {"classes": ["can"]}, "copies": 2, "steps": [FLIP]},
            "labelled": {"source": {"annotated": True}},
            "few": {"source": {"annotated": False, "limit": 3}},
            "counted": {"source": {"classes": ["bottle"]}, "count": 5},
        }
    )
    assert sources(run, "cans") == ["1.jpg", "1.jpg", "3.jpg", "3.jpg"] and sources(run, "labelled") == LABELLED
    assert len(sources(run, "few")) == len(set(sources(run, "few")) & set(FREE)) == 3
    assert sorted(Counter(sources(run, "counted")).items()) in (
        [("0.jpg", 2), ("2.jpg", 3)],
        [("0.jpg", 3), ("2.jpg", 2)],
    )


def test_frames_that_would_leak_are_left_out_and_every_arm_is_scored_on_all_held_out_images():
    assert leaked(build({"original": {}})) == ["images/val/0.jpg"]
    run = build({"original": {}, "footage": FOOTAGE}, checks=[{"detection": CHECK}])
    assert run.manifest["branches"]["footage"]["left_out"] == {"near_duplicates": 1, "same_video": 1}
    result = run.checks["detection"]
    assert not leaked(run) and result["held_out"] == {"images": 4, "groups": 4, "leaked": 0}
    assert result["training_images"] == {"baseline": [4], "augmented": [12]}
    cli("export", "run", "--format", "yolo", "--to", "exported")
    assert {split: len(records) for split, records in read("exported").splits.items()} == {"train": 12, "validation": 4}


def test_no_other_step_or_fit_sees_a_held_out_images_twin():
    run = build({"all": {"steps": ["teach"]}, "footage": FOOTAGE})
    assert "twin.jpg" not in sources(run, "all") and len(sources(run, "all")) == 13
    assert "images/train/twin.jpg" not in fit_saw(run, "all")["others"] and len(fit_saw(run, "all")["others"]) == 9
    assert run.manifest["branches"]["all"]["left_out"] == {"near_duplicates": 1, "same_video": 0}


def test_a_labelled_twin_still_leaks_unless_its_label_is_hidden():
    write({"labels/train/twin.txt": ROW})
    assert leaked(build({"original": {}, "footage": FOOTAGE})) == ["images/val/0.jpg"]
    twin = next(each for each in read(**DATA, labelled=1).records() if "twin" in each.id)
    assert not twin.annotated and not leaked(build({"original": {}}, DATA | {"labelled": 1}))


def test_the_summary_and_the_report_count_what_was_left_out():
    recipe_file({"data": DATA, "branches": {"footage": {"source": {"annotated": False}}}})
    said = "left out 1 frame with a near-duplicate in a held-out split, and 1 frame from a held-out video"
    assert f"footage: {said}" in cli("run", "recipe.yaml", "--workers", 1).stdout
    assert said in Path("runs/recipe/report.html").read_text()


def test_a_pattern_that_cuts_a_video_into_stretches_keeps_the_training_stretches_frames():
    names = [f"dive_frame{stretch}00{index}" for stretch in range(6) for index in range(3)]
    files = {f"{name}.jpg": photo(seed) for seed, name in enumerate(names)} | {
        f"{name}.txt": ROW for name in names[::3]
    }
    write(files | {"classes.txt": "can"}, "one")
    split = {"train": 0.67, "validation": 0.33, "pattern": r"frame\d"}
    run = build({"footage": FOOTAGE}, DATA | {"path": "one", "split": split})
    assert len(sources(run, "footage")) == 8


def test_outside_images_keep_their_bytes_and_get_ids_of_their_own_and_no_labels():
    yolo("other", train=2, val=2)
    files = {f"images/train/{index}.jpg": photo(600 + index) for index in range(2)}
    files |= {"images/train/copy.jpg": photo(HELD_OUT + 1), "images/train/Reef_frame5.jpg": photo(610)}
    write(files | {"labels/train/0.txt": "not a label"}, "other")
    run = build({"plain": {"source": "other"}, "more": {"source": {"path": "other"}, "steps": ["teach"]}})
    assert sources(run, "more") == [f"outside:other/images/train/{index}.jpg" for index in range(2)]
    plain = [(row["image"]["bytes"], row["objects"]) for row in rows(run) if row["branch"] == "plain"]
    assert plain == [(photo(600), None), (photo(601), None)] and not leaked(run)
    assert run.manifest["branches"]["more"]["left_out"] == {"near_duplicates": 1, "same_video": 1}
    (fit,) = run.manifest["fits"].values()
    assert len(json.loads((run.path / fit / "fit.json").read_text())["seen"]) == 13  # the training split, less the twin


def test_videos_are_extracted_once_and_a_held_out_videos_frames_are_left_out(cache):
    write({"still.jpg": photo(700), "day2/notes.md": ""}, "dives")
    for name, seeds in {"a.mp4": range(710, 714), "day2/a.mp4": [720, 721], "reef.mp4": [730, 731, 732]}.items():
        video(f"dives/{name}", seeds)
    branches = {"all": {"source": "dives"}, "one": {"source": {"path": "dives/a.mp4", "every": 2}}}
    run = build(branches | {"zip": {"source": {"path": str(zipped("dives")), "limit": 5}}})
    assert [len(set(sources(run, name))) for name in ("all", "one", "zip")] == [7, 2, 5]
    assert run.manifest["branches"]["all"]["left_out"] == {"near_duplicates": 0, "same_video": 3}
    assert len({row["group"] for row in rows(run) if row["branch"] == "one"}) == 1
    frames = {path: path.stat().st_mtime_ns for path in cache.glob("frames/*/*.jpg")}
    build(branches)
    assert frames and frames == {path: path.stat().st_mtime_ns for path in cache.glob("frames/*/*.jpg")}
    video("dives/a.mp4", range(740, 746))
    assert len(sources(build(branches), "one")) == 3


def test_a_fit_that_learns_from_such_a_branch_follows_its_images():
    branches = {"more": {"source": "other"}, "student": {"steps": [{"teach": {"learn_from": "more"}}]}}
    for names in (["a.jpg"], ["b.jpg"]):
        for old in Path("other").glob("*"):
            old.unlink()
        write({name: photo(ord(name[0])) for name in names}, "other")
        assert fit_saw(build(branches), "student")["made"] == [f"outside:other/{name}" for name in names]


def test_each_fold_leaves_out_the_outside_twins_of_its_own_images():
    yolo("whole", train=8)
    write({"twin.jpg": saved(pixels(0), quality=60), "free.jpg": photo(800)}, "other")
    branches = {"original": {}, "more": {"source": "other", "steps": ["teach"]}}
    result = build(branches, "whole", checks=[{"detection": CHECK | {"folds": 2}}]).checks["detection"]
    assert result["held_out"]["leaked"] == 0 and sorted(result["training_images"]["augmented"]) == [5, 6]


def test_the_preview_shows_a_branchs_own_images():
    write({"red.png": saved(np.full((40, 80, 3), (255, 0, 0), np.uint8), "PNG")}, "other")
    recipe_file(
        {"data": DATA, "branches": {"flipped": {"steps": [FLIP]}, "more": {"source": "other", "steps": ["teach"]}}}
    )
    cli("preview", "recipe.yaml", "--plugin", "plugins.py", "--count", 2)
    sheet = np.array(Image.open("preview-recipe.png"))
    last_row = [tuple(sheet[-2 * GAP, GAP + across * (TILE + GAP) + TILE // 2]) for across in range(3)]
    assert last_row[:2] == [(255, 0, 0)] * 2 and last_row[2] != (255, 0, 0)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"classes": ["cann"]}, 'source.classes: no class "cann". Did you mean "can"?'),
        ("nowhere", "source: nowhere: no such file or folder"),
        ("data:validation", "source: all of its images are left out (4 frames with a near-duplicate"),
        ({"path": "data", "every": 2}, "source.every: it is for video"),
        ({"annotated": False, "path": "data"}, "give one of path, annotated and classes"),
        ({"annotated": False, "every": 2}, "every goes with the path of a video"),
    ],
)
def test_a_source_that_cannot_work_is_named(source, message):
    with pytest.raises(UserError) as caught:
        build({"made": {"source": source}})
    assert message in str(caught.value)


def test_data_without_unannotated_images_is_told_what_to_set():
    with pytest.raises(UserError, match=r"every training image is annotated.*unlabelled: unknown"):
        build({"footage": FOOTAGE}, DATA | {"unlabelled": "background"})


@pytest.mark.parametrize(
    ("branches", "message"),
    [
        ({"a": {"share": 0.2, "copies": 2}}, "give no copies or count"),
        ({"a": {"share": 0.5}, "b": {"share": 0.5}}, "add up to less than 1"),
        ({"a": {"source": "x", "steps": [{"images": {"path": "x"}}]}}, 'a.source: "images" makes its own images'),
    ],
)
def test_options_that_contradict_each_other_are_refused(branches, message):
    assert message in recipe_error({"data": "data", "branches": branches})


def test_a_share_is_of_the_annotated_rows_that_were_really_made():
    write({f"{seed}.jpg": saved(pixels(seed) // 2 + 128 * (seed % 3 == 0)) for seed in range(900, 930)}, "other")
    more = {"source": "other", "steps": [{"teach": {"fussy": True}}]}
    run = build({"original": {"share": 1 / 3}, "more": more, "bare": {"source": "other"}})
    assert len(sources(run, "more")) == 20
    repeats = Counter(sources(run, "original"))
    assert sorted(repeats) == LABELLED and sorted(repeats.values()) == [2, 2, 3, 3]
    assert len({row["id"] for row in rows(run)}) == 60 and len(rows(run, "sources")) == 14


@pytest.mark.parametrize("baseline", [None, ["original"]])
def test_the_baseline_is_the_same_training_with_or_without_a_share(baseline):
    checks = [{"detection": CHECK | {"baseline": baseline}}]
    plain, shared = (
        build({"original": original, "footage": FOOTAGE}, checks=checks).checks["detection"]
        for original in ({}, {"share": 0.6})
    )
    assert shared["training_images"] == {"baseline": [4], "augmented": [20]}
    assert shared["files"]["baseline"] == plain["files"]["baseline"]


def test_no_branch_falls_below_one_copy_and_the_others_allow_for_that():
    assert rows_for_shares({"a": 0.2}, {"a": 40}, 0) == {"a": 40}
    assert rows_for_shares({"a": 0.1, "b": 0.5}, {"a": 60, "b": 5}, 40) == {"a": 60, "b": 100}
    assert rows_for_shares({"a": 0.1, "b": 0.7}, {"a": 15, "b": 5}, 80) == {"a": 40, "b": 280}
