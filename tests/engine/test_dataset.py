"""What a finished run holds."""

import json
import subprocess
import sys
from collections import Counter

import datasets
import numpy as np
import pytest
from PIL import Image

import augforge
from augforge.engine import pipeline
from augforge.images import decode
from helpers import FLIP, ROW, photo, pixels, recipe, rows, saved, shared, snapshot, write, yolo

BOTH = {"data": "data", "branches": {"original": {}, "flipped": {"copies": 2, "steps": [FLIP]}}}
OPEN = """
import json, sys
sys.modules["augforge"] = None
import datasets
loaded = datasets.load_dataset(sys.argv[1])
row = loaded["train"][-1]
names = loaded["train"].features["objects"]["category"].feature.names
print(json.dumps([loaded.num_rows, names, row["image"].size, row["branch"]]))
"""


def test_deeptrash_opens_without_augforge_and_its_held_out_images_keep_their_bytes():
    import zipfile

    overrides = ["data.limit=60", "branches.pasted=null", "branches.murky=null", "branches.generated=null"]
    run = augforge.run("deeptrash", shared("deeptrash"), checks=False, overrides=overrides)
    opened = json.loads(subprocess.check_output([sys.executable, "-c", OPEN, run.path / "dataset"]))
    assert opened == [{"train": 180, "validation": 624, "test": 621}, run.classes, [416, 416], "classical"]
    with zipfile.ZipFile(shared("deeptrash")) as archive:
        names = {name.partition("/")[2]: name for name in archive.namelist()} | {
            name: name for name in archive.namelist()
        }
        for row in rows(run, "validation") + rows(run, "test"):
            assert row["image"]["bytes"] == archive.read(names[row["source_id"]])


def test_rows_have_the_documented_columns_and_the_source_is_untouched():
    before = snapshot(yolo(train=2, val=1))
    loaded = augforge.run(BOTH, workers=1).dataset
    train = loaded["train"]
    assert list(train["branch"]) == ["original"] * 2 + ["flipped"] * 4
    assert len({*train["id"], *loaded["validation"]["id"]}) == 7
    last = train[-1]
    assert (last["source_id"], last["width"], last["height"]) == ("images/train/1.jpg", 80, 40)
    assert last["objects"] == {"bbox": [[50, 10, 20, 20]], "category": [1]}
    assert np.abs(np.array(last["image"], int) - pixels(1)[:, ::-1]).mean() < 10
    assert json.loads(last["trace"]) == [{"step": "albumentations", "drawn": [{"transform": "HorizontalFlip"}]}]
    assert (loaded["validation"][0]["branch"], loaded["validation"][0]["trace"]) == ("original", "[]")
    assert snapshot("data") == before


def test_not_annotated_never_becomes_a_background():
    write({"classes.txt": "can", "a.jpg": photo(), "a.txt": "", "b.jpg": photo(1), "c.jpg": photo(2), "c.txt": ROW})
    kornia = {"kornia": {"transforms": [{"RandomRotation": {"degrees": 9, "p": 1}}]}}
    train = augforge.run(recipe(FLIP, kornia), workers=1).dataset["train"]
    assert [train[0]["objects"], train[1]["objects"]] == [{"bbox": [], "category": []}, None]


def test_a_dataset_in_memory_keeps_its_labels():
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=["net", "can"]))
    given = datasets.Dataset.from_dict(
        {"image": [Image.fromarray(pixels(i)) for i in (0, 1)], "label": [1, 0]}, features
    )
    train = augforge.run(recipe(FLIP, copies=2), given, workers=2).dataset["train"]
    assert (list(train["label"]), train.features["label"].names) == ([1, 1, 0, 0], ["net", "can"])


def test_an_untouched_image_keeps_its_exif_tag_and_decodes_under_its_boxes():
    exif = Image.Exif()
    exif[0x0112] = 6
    data = saved(pixels(0, 40, 80), exif=exif)
    write({"classes.txt": "can", "a.jpg": data, "a.txt": ROW})
    run = augforge.run(BOTH, workers=1)
    assert rows(run)[0]["image"]["bytes"] == data
    assert {(row["image"].size, row["width"], row["height"]) for row in run.dataset["train"]} == {((80, 40), 80, 40)}


@pytest.mark.parametrize(
    ("format", "starts"), [("auto", [b"\xff", b"\x89"]), ("png", [b"\x89"] * 2), ("jpeg", [b"\xff"] * 2)]
)
def test_outputs_are_lossless_for_lossless_sources_or_on_request(format, starts):
    write({"a.jpg": photo(), "b.png": photo(1, format="PNG")})
    made = [row["image"]["bytes"] for row in rows(augforge.run(recipe(FLIP, images={"format": format}), workers=1))]
    assert [data[:1] for data in made] == starts
    assert np.array_equal(decode(made[1]), pixels(1)[:, ::-1]) == (format != "jpeg")


def test_a_source_is_decoded_once_for_all_its_copies(monkeypatch):
    yolo(train=3)
    decoded = []
    monkeypatch.setattr(pipeline, "decode", lambda data: decoded.append(data) or decode(data))
    assert len(rows(augforge.run(recipe(FLIP, copies=5), workers=1))) == 15
    assert len(decoded) == 3


def test_a_missing_shard_is_noticed():
    yolo()
    run = augforge.run(BOTH, workers=1)
    run.files("train")[0].unlink()
    with pytest.raises(FileNotFoundError):
        datasets.load_dataset(str(run.path / "dataset"))
    with pytest.raises(augforge.UserError, match="is missing"):
        augforge.Run(run.path)


def flips(plugin, *names, p=0.5):
    return {plugin: {"transforms": [{name: {"p": p}} for name in names]}}


@pytest.mark.parametrize(
    "steps",
    [
        [flips("albumentations", "HorizontalFlip", "VerticalFlip")],
        [flips("albumentations", "HorizontalFlip"), flips("albumentations", "VerticalFlip")],
        [flips("kornia", "RandomHorizontalFlip", "RandomVerticalFlip")],
        [{"albumentations": {"p": 0.5, **FLIP["albumentations"]}}, flips("kornia", "RandomVerticalFlip")],
    ],
)
def test_two_flips_give_all_four_outcomes_evenly(steps):
    write({"classes.txt": "can", "a.jpg": photo(), "a.txt": "0 0.2 0.2 0.2 0.2"})
    made = rows(augforge.run(recipe(*steps, copies=800), workers=1))
    outcomes = Counter(tuple(np.round(row["objects"]["bbox"][0])) for row in made)
    assert len(outcomes) == 4
    assert all(160 <= count <= 240 for count in outcomes.values())


def test_copies_branches_and_seeds_all_differ():
    yolo(train=1)
    branch = {"copies": 10, "steps": [{"albumentations": {"transforms": [{"Rotate": {"p": 1}}]}}]}
    runs = [
        augforge.run({"seed": seed, "data": "data", "branches": {"a": branch, "b": branch}}, out=str(seed), workers=1)
        for seed in (0, 1)
    ]
    assert len({row["image"]["bytes"] for run in runs for row in rows(run)}) == 40
