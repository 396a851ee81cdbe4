"""`data.labelled`: which images keep their labels, and that the others' reach nothing."""

import json
import shutil
from pathlib import Path

import pytest

import augforge
from helpers import FLIP, ids, labels, photo, read, refusal, snapshot, write, yolo

SPLIT = {"train": 0.7, "validation": 0.3}


def annotated(source):
    return [record.id for record in source.splits["train"] if record.annotated]


def hidden_label_files(source):
    hidden = [record.id for record in source.splits["train"] if not record.annotated]
    return [name.replace("images", "labels").replace(".jpg", ".txt") for name in hidden]


@pytest.mark.parametrize("seed", [0, 1])
def test_the_images_that_limit_would_choose_keep_their_labels(seed):
    yolo(train=20, val=4)
    whole, few, limited = read(seed=seed), read(seed=seed, labelled=5), read(seed=seed, limit=5)
    assert ids(few) == ids(whole) and annotated(few) == ids(limited)["train"]
    assert {name: boxes for name, boxes in labels(few).items() if boxes is not None} == labels(limited)


def test_limit_comes_first():
    yolo(train=20)
    source = read(limit=8, labelled=3)
    assert ids(source) == ids(read(limit=8)) and annotated(source) == ids(read(limit=3))["train"]


def test_the_choice_is_among_the_annotated_images():
    write({f"images/train/extra{index}.jpg": photo(500 + index) for index in range(20)}, yolo(train=6))
    chosen = annotated(read(labelled=4, unlabelled="unknown"))
    assert len(chosen) == 4 and not any("extra" in name for name in chosen)
    assert len(annotated(read(labelled=99, unlabelled="unknown"))) == 6


def test_an_images_class_is_hidden_too():
    write({f"{name}/{index}.jpg": photo(index + 50 * len(name)) for name in ("a", "bb") for index in range(5)})
    assert sum(record.label is not None for record in read(labelled=3).records()) == 3


@pytest.mark.parametrize("options", [{}, {"split": SPLIT}])
def test_a_fault_in_a_visible_label_still_stops_it(options):
    yolo(train=12)
    name = annotated(read(labelled=3, **options))[0].replace("images", "labels").replace(".jpg", ".txt")
    write({name: "0 what"})
    assert name in refusal(labelled=3, **options)


def test_new_splits_are_the_same_for_any_number_of_labels():
    yolo(train=20)
    few, many = read(labelled=3, split=SPLIT), read(labelled=99, split=SPLIT)
    assert ids(few) == ids(many) and (len(annotated(few)), len(annotated(many))) == (3, 14)
    assert all(record.boxes for record in few.splits["validation"])


@pytest.mark.parametrize("options", [{}, {"split": SPLIT}, {"split": SPLIT, "limit": 10}])
def test_scrambling_the_hidden_labels_changes_no_output(options, monkeypatch):
    yolo(train=16, val=4)
    data = {"path": "data", "labelled": 4, **options}
    paste = {"paste": {"masks": "box"}}
    recipe = {"data": data, "branches": {"original": {}, "flipped": {"steps": [FLIP]}, "pasted": {"steps": [paste]}}}

    def outputs(cache):
        monkeypatch.setenv("AUGFORGE_CACHE", str(Path(cache).resolve()))
        shutil.rmtree("run", ignore_errors=True)
        files = snapshot(augforge.run(recipe, out="run", workers=1).path)
        return {name: data for name, data in files.items() if not name.startswith(".")}

    before = outputs("first")
    # Another class and place, a background, a box over the edge, a repeated box, a bad line, an unknown class.
    scrambles = [
        "1 0.7 0.6 0.3 0.5",
        "",
        "0 0.95 0.5 0.4 0.4",
        "1 0.5 0.5 0.2 0.2\n" * 9,
        "0 what",
        "7 0.5 0.5 0.1 0.1",
    ]
    hidden = hidden_label_files(read(**data))
    assert len(hidden) >= len(scrambles)
    write({name: scrambles[index % len(scrambles)] for index, name in enumerate(hidden)})
    assert outputs("second") == before
    assert json.loads(before["run.json"])["fits"] and any(name.endswith(".parquet") for name in before)
    visible = annotated(read(**data))[0].replace("images", "labels").replace(".jpg", ".txt")
    write({visible: scrambles[0]})
    assert outputs("third") != before
