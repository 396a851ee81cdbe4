"""Near-duplicates, leaks, and splits that have none."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from augforge.data import duplicates
from helpers import ROW, cli, cli_json, ids, photo, pixels, read, refusal, saved, write, yolo


@pytest.mark.parametrize(
    "twin",
    [
        photo(0),
        saved(pixels(0), quality=40),
        photo(0, 160, 80, "PNG"),
        saved(pixels(0)[:, ::-1].copy()),
        saved(np.rot90(pixels(0)).copy()),
        saved(pixels(0) // 2),
    ],
    ids=["same", "recompressed", "resized", "flipped", "turned", "darker"],
)
def test_a_held_out_twin_is_marked_and_kept(twin):
    yolo(train=4, val=3)
    source = read(write({"images/val/1.jpg": twin}))
    assert [record.leaked for record in source.splits["validation"]] == [False, True, False]


class EveryPair(duplicates.Links):
    """Learns nothing from a pair, so that the search may skip none."""

    def __init__(self, count):
        super().__init__(np.zeros(count, bool))
        self.found = set()

    def add(self, left, right):
        self.found |= set(map(frozenset, zip(left, right, strict=True)))


@given(st.integers(0, 1000), st.sampled_from([1, 8]))
def test_the_blocked_search_finds_exactly_what_all_pairs_would(seed, scenes):
    rng = np.random.default_rng(seed)
    bases = np.array([pixels(seed + i, 32, 32)[..., 0] for i in range(scenes)], float)
    noisy = bases[rng.integers(0, scenes, 50)] + rng.normal(0, 1, (50, 32, 32)) * rng.uniform(0, 8, (50, 1, 1))
    pictures = np.array([np.rot90(each, rng.integers(4)) for each in noisy.clip(0, 255)], np.uint8)
    units = duplicates.unit(pictures)
    poses = [np.rot90(each, turn, (1, 2)) for each in (units, units[:, ::-1]) for turn in range(4)]
    best = np.max([np.einsum("aij,bij->ab", pose, units) for pose in poses], axis=0)
    every, trained = EveryPair(50), rng.random(50) < rng.random()
    skipping, expected = duplicates.Links(trained), duplicates.Links(trained)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(duplicates, "BLOCK", 16)
        duplicates.link_near(pictures, every)
        duplicates.link_near(pictures, skipping)

    def above(threshold):
        return {frozenset(pair) for pair in zip(*np.nonzero(np.triu(best > threshold, 1)), strict=True)}

    assert above(0.9901) <= every.found <= above(0.9899)
    assert every.found
    expected.add(*np.array(list(map(list, every.found))).T)
    assert (skipping.groups.roots() == expected.groups.roots()).all() and (skipping.touches == expected.touches).all()


def videos():
    """Twenty videos of five different frames. Four of the videos hold the rare class."""
    files = {"classes.txt": "bottle\ncan"}
    for video in range(20):
        for frame in range(5):
            files[f"v{video}_frame{frame}.jpg"] = photo(video * 5 + frame)
            files[f"v{video}_frame{frame}.txt"] = f"{int(video < 4)}{ROW[1:]}"
    return write(files)


def test_split_keeps_groups_whole_and_balances_classes():
    videos()
    options = {"train": 0.5, "validation": 0.25, "test": 0.25, "pattern": r"v\d+"}
    source = read(split=options)
    assert [len(records) for records in source.splits.values()] == [50, 25, 25]
    assert [sum(record.class_counts()[1] for record in records) for records in source.splits.values()] == [10, 5, 5]
    assert sum(len({name.split("_")[0] for name in names}) for names in ids(source).values()) == 20
    assert ids(source) == ids(read(split=options)) != ids(read(split=options, seed=1))


def test_split_groups_by_a_column():
    rows = "".join(f"{i}.jpg,1,1,9,9,net,dive{i % 4}\n" for i in range(16))
    write({f"{i}.jpg": photo(i) for i in range(16)} | {"boxes.csv": f"file,x1,y1,x2,y2,class,dive\n{rows}"})
    source = read(split={"column": "dive"})
    assert sum(len({record.columns["dive"] for record in records}) for records in source.splits.values()) == 4
    assert 'no column "dve". Did you mean "dive"?' in refusal(split={"column": "dve"})


def test_data_gets_splits_only_when_the_recipe_asks():
    assert list(read(videos()).splits) == ["train"]
    assert "matches no file name" in refusal(split={"pattern": "clip"})
    assert "too few for 3 splits" in refusal(split={"pattern": "frame"})


@pytest.mark.parametrize(
    ("shares", "kept"),
    [
        ({"train": 0.8, "validation": 0.2}, "test"),
        ({"train": 0.8}, "test"),
        ({"validation": 0.2}, "test"),
        ({"train": 0.7, "test": 0.3}, "validation"),
    ],
)
def test_a_supplied_split_that_gets_no_share_stays_as_it_is(shares, kept):
    before, after = ids(read(yolo(train=10, val=4, test=4))), ids(read(split=shares))
    assert after[kept] == before[kept]
    assert sum(map(len, after.values())) == 18


@pytest.mark.parametrize("shares", [{}, {"train": 0.8, "validation": 0.2, "test": 0}])
def test_a_supplied_split_that_gets_a_share_is_pooled(shares):
    assert any("test" in name for name in ids(read(yolo(train=4, test=16), split=shares))["train"])


def test_a_folder_that_is_both_val_and_test_does_not_reach_train():
    yolo(train=6, test=10)
    write({"data.yaml": "names: [bottle, can]\ntrain: images/train\nval: images/test\ntest: images/test"})
    splits = ids(read(split={"train": 0.7, "validation": 0.3}))
    assert all("train" in name for name in splits["train"] + splits["validation"])
    assert len(splits["test"]) == 10


def test_pool_names_the_splits_that_give_images():
    splits = ids(read(yolo(train=10, val=4), split={"pool": ["train"]}))
    assert sorted(name for names in splits.values() for name in names) == ids(read())["train"]
    assert "has no test split" in refusal(split={"pool": ["test"]})


def test_inspect_reports_counts_leaks_and_twins_whose_labels_disagree():
    yolo(train=4, val=2)
    write({"images/val/0.jpg": photo(0), "images/val/1.jpg": photo(2), "labels/train/3.txt": ""})
    report = cli_json("inspect", "data")
    assert report["classes"] == ["bottle", "can"]
    train, validation = report["splits"].values()
    assert (train["images"], train["boxes"], train["backgrounds"]) == (4, 3, 1)
    assert (train["classes"], train["leaked"], validation["leaked"]) == ({"bottle": 2, "can": 1}, 0, 2)
    assert [(group["images"][0], group["labels_disagree"]) for group in report["duplicates"]] == [
        ("images/train/0.jpg", False),
        ("images/train/2.jpg", True),
    ]
    assert report["box_sizes"]["median_px"] == 20
    assert "Leaks: 2 held-out images" in cli("inspect", "data").stdout


def test_inspect_lists_faults_with_file_and_line_and_prints_names_as_text():
    yolo()
    write({"labels/train/1.txt": f"{ROW}9 1 1 1 1", "data.yaml": 'names: ["\\e[2Jbottle", can]'})
    (problem,) = cli_json("inspect", "data", status=2)["problems"]
    assert (problem["file"], problem["line"]) == ("data/labels/train/1.txt", 2)
    shown = cli("inspect", "data", status=2).stdout
    assert "data/labels/train/1.txt:2: class 9 has no name" in shown
    assert "\\x1b[2Jbottle" in shown


@pytest.mark.parametrize("size", [(260, 195), (300, 300), (416, 416), (1030, 770), (1601, 1203)])
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_resized_copy_of_a_detailed_picture_leaks(size, format):
    detailed = Image.fromarray(np.random.default_rng(0).integers(0, 256, (30, 40), np.uint8))
    picture = detailed.resize((1024, 768), Image.Resampling.BICUBIC)
    write({"train/a/0.jpg": saved(picture), f"val/a/1.{format}": saved(picture.resize(size), format)})
    assert read().splits["validation"][0].leaked
