"""`classes`, `limit`, and splits that come from different datasets."""

import pytest

from helpers import BOX, ROW, ids, labels, photo, read, refusal, write, yolo


def test_classes_renames_merges_and_drops():
    yolo(train=2)
    assert read(classes={"can": "tin"}).classes == ["bottle", "tin"]
    merged = read(classes={"*": "litter"})
    assert (merged.classes, list(labels(merged).values())) == (["litter"], [[("litter", BOX)]] * 2)
    dropped = read(classes={"bottle": None})
    assert (dropped.classes, list(labels(dropped).values())) == (["can"], [[], [("can", BOX)]])
    assert 'no class "botle". Did you mean "bottle"?' in refusal(classes={"botle": None})


def test_limit_is_seeded_nested_and_leaves_held_out_splits_alone():
    yolo(train=20, val=8)
    five, ten = ids(read(limit=5)), ids(read(limit=10))
    assert (len(five["train"]), len(five["validation"])) == (5, 8)
    assert set(five["train"]) < set(ten["train"])
    assert five == ids(read(limit=5)) != ids(read(limit=5, seed=1))
    assert len(ids(read(limit={"validation": 3}))["validation"]) == 3


def test_a_split_from_another_dataset_is_matched_by_class_name():
    yolo(train=2, test=3)
    write({"classes.txt": "tin\nbottle", "a.jpg": photo(50), "a.txt": ROW}, "other")
    source = read(test={"path": "other", "classes": {"tin": "can"}})
    assert ids(source)["test"] == ["a.jpg"]
    assert (source.classes, labels(source)["a.jpg"]) == (["bottle", "can"], [("can", BOX)])


def test_datasets_that_share_no_class_are_refused():
    yolo()
    write({"classes.txt": "fish", "a.jpg": photo(50), "a.txt": ROW}, "other")
    assert "shares no class" in refusal(test="other")


@pytest.mark.parametrize("fault", [{"images/train/0.jpg": b"?"}, {"labels/train/0.txt": ROW + "7 1 1 1 1"}])
def test_on_error_skip_leaves_the_whole_image_out(fault):
    yolo(train=2)
    assert ids(read(write(fault), on_error="skip")) == {"train": ["images/train/1.jpg"]}
