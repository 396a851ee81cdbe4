"""The dataset card, the layouts that other trainers look for, and `push`."""

import json
import os
import subprocess
from pathlib import Path

import datasets
import pytest
from pycocotools.coco import COCO

import augforge
from augforge.plugin import Boxes, Detector, Transform, digest
from helpers import AUGFORGE, FLIP, labels, photo, read, recipe, rows, write, yolo
from hub import hub_to_upload_to


def test_the_card_gives_classes_counts_the_verdict_model_labels_credit_and_the_recipe():
    class Guess(Transform):
        adds_fields = ("scores",)

        def apply(self, sample, draw):
            return sample.with_boxes(Boxes([[1, 1, 20, 20]] * 2, [1, 1], scores=[0.5, 0.6]))

    class Blind(Detector):
        def fit(self, images, seed, folder): ...

        def load(self, folder): ...

        def predict(self, images):
            return [Boxes([], [], scores=[]) for _ in images]

    readme = "# Litter\r\nhttps://example.org/litter\r\n\r\nProvided by [A Lab](x)\r\nLicense: CC BY 4.0\r\n"
    write({"data.yaml": "names: ['<b>|x', can]", "README.dataset.txt": readme}, yolo(val=4))
    write({"a.jpg": photo(50), "LICENSE": "MIT License\n\nCopyright (c) 2020 A Diver\n\nPermission"}, "site")
    branches = {"original": {}, "guessed": {"source": "site", "steps": ["guess"]}}
    content = {"data": "data", "branches": branches, "checks": [{"detection": {"detector": "blind"}}]}
    run = augforge.run(content, plugins=[Guess, Blind], workers=1)
    card = (run.path / "dataset/README.md").read_text()
    for words in (
        "| train | 7 | 8 |",
        r"| \<b\>\|x | 3 | 2 |",
        "A model made 2 boxes:** 2 in the branch guessed",
        "The detector (detection): inconclusive. mAP50 0.000",
        r"| data | CC BY 4.0 | \[A Lab\](x) | https://example.org/litter |",
        "| site | MIT License | Copyright (c) 2020 A Diver | not stated |",
        "- guess: {}",
    ):
        assert words in card
    again = augforge.run(recipe(FLIP, data=str(run.path)), out="again", workers=1)
    assert again.manifest["credits"] == run.manifest["credits"]


def test_exports_hold_what_transformers_and_rf_detr_read():
    yolo(val=2, test=2)
    run = augforge.run(recipe(FLIP), workers=1)
    loaded = datasets.load_dataset(str(run.export("folder", "imagefolder").path), cache_dir="hf")["train"]
    assert list(loaded["image_id"]) == [1, 2, 3, 4, 5, 6]
    assert loaded[1]["objects"] == {"id": [2], "area": [400], "bbox": [[50, 10, 20, 20]], "category": [1]}
    run.export("rf", "rfdetr")
    for folder in ("train", "valid", "test"):
        coco = COCO(f"rf/{folder}/_annotations.coco.json")
        assert [each["name"] for each in coco.cats.values() if each["supercategory"] != "none"] == ["bottle", "can"]
        assert max(each["category_id"] for each in coco.anns.values()) == len(coco.cats) - 1
        assert all(Path("rf", folder, each["file_name"]).is_file() for each in coco.imgs.values())
    assert read("rf").classes == ["bottle", "can"]
    assert sorted(labels(read("rf")).values()) == sorted(labels(read("folder")).values())


def push(environment, *words):
    return subprocess.run([*AUGFORGE, "push", *words], env=os.environ | environment, capture_output=True, text=True)


def test_push_uploads_the_reviewed_dataset_privately_and_replaces_only_its_own_files():
    write({"images/val/0.jpg": photo(0)}, yolo(val=3))
    row = rows(augforge.run(recipe(FLIP), out="run", workers=1))[0]
    write(
        {"review.json": {"tagged": [{"id": row["id"], "digest": digest(row["image"]["bytes"]), "tags": ["reject"]}]}},
        "run",
    )
    with hub_to_upload_to(hub := {}) as environment:
        done = push(environment, "run", "me/litter")
        assert done.returncode == 0 and "datasets/me/litter (private)" in done.stdout, done.stderr
        hub["me/litter"]["files"] |= {"notes.txt": b"mine", "data/augforge-test-00000.parquet": b"old"}
        assert push(environment, "run", "me/litter").returncode == 0
    files = hub["me/litter"]["files"]
    assert hub["me/litter"]["private"] and "notes.txt" in files and len(files) == 4
    assert datasets.load_dataset(str(write(files, "down")), cache_dir="hf").num_rows == {"train": 5, "validation": 2}
    assert b"| train | 5 | 5 |" in files["README.md"]


@pytest.mark.parametrize(
    ("there", "cause"),
    [
        ({"private": False, "files": {}}, "is public"),
        ({"private": True, "files": {"README.md": b"#"}}, "did not upload"),
    ],
)
def test_push_refuses_a_public_repository_and_another_dataset(there, cause):
    yolo()
    augforge.run(recipe(FLIP), out="out", workers=1)
    before = json.dumps(there, default=str)
    with hub_to_upload_to({"me/litter": there}) as environment:
        assert cause in push(environment, "out", "me/litter").stderr
    assert json.dumps(there, default=str) == before
