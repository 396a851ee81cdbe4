import json
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import datasets
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

import augforge
from augforge.checks.yolo.environment import worker_environment
from augforge.data.export import export
from helpers import BOX, FLIP, ROW, cli, extent, labels, photo, read, recipe, saved, snapshot, write, writer, yolo

FORMATS = ["yolo", "coco", "voc", "imagefolder"]
CLASSES = ["no", "1", "sea bag: é", "<net> & 'line'"]


@st.composite
def scenes(draw):
    width, height = draw(st.integers(16, 900)), draw(st.integers(16, 200))

    def span(side):
        start = draw(st.floats(0, side - 3))
        return start, draw(st.floats(3, side - start))

    boxes = []
    for category in draw(st.lists(st.integers(0, 3), max_size=4, unique=True)):
        (x, w), (y, h) = span(width), span(height)
        boxes.append({"bbox": [x, y, w, h], "category_id": category})
    return width, height, boxes


@pytest.mark.parametrize("format", FORMATS)
@given(st.lists(scenes(), min_size=3, max_size=3))
def test_each_format_round_trips(format, drawn):
    folder = Path(tempfile.mkdtemp(dir="."))
    for seed, (split, (width, height, boxes)) in enumerate(zip(("train", "val", "test"), drawn, strict=True)):
        document = {
            "images": [{"id": 1, "file_name": f"{seed}.jpg"}],
            "categories": [{"id": index, "name": name} for index, name in enumerate(CLASSES)],
            "annotations": [{"image_id": 1, **box} for box in boxes],
        }
        write({f"{seed}.jpg": photo(seed, width, height), "labels.json": document}, folder / "in" / split)
    before = read(folder / "in")
    export(before, writer(format), folder / "out")
    after = read(folder / "out")
    assert (after.format, after.classes, list(after.splits)) == (format, CLASSES, list(before.splits))
    for old, new in zip(before.records(), after.records(), strict=True):
        assert new.digest == old.digest
        assert new.boxes.labels.tolist() == old.boxes.labels.tolist()
        np.testing.assert_allclose(new.boxes.xyxy, old.boxes.xyxy, rtol=0, atol=0.5 if format == "voc" else 0.01)


@pytest.fixture
def mixed():
    """Four images with a box, a background and one that is not annotated; then two held out."""
    yolo(train=4, val=2)
    write({"images/train/empty.jpg": photo(50), "labels/train/empty.txt": "", "images/train/unknown.jpg": photo(51)})


TRAIN = """
import json, sys
from ultralytics import YOLO
model = YOLO("yolo11n.yaml")
model.train(data=sys.argv[1], epochs=1, imgsz=64, batch=5, workers=0, plots=False, amp=False, device="cpu")
sets = [loader.dataset.labels for loader in (model.trainer.train_loader, model.trainer.test_loader)]
print(json.dumps([[[len(each), sum(len(label["cls"]) for label in each)] for each in sets], model.names]))
"""


def test_ultralytics_trains_on_a_moved_export_of_a_run(mixed, tmp_path, monkeypatch):
    write({"data.yaml": "names: [no, 1]"})
    augforge.run(recipe(FLIP, copies=2), out="run", workers=1)
    assert "Left out 2 images not annotated" in cli("export", "run", "--format", "yolo", "--to", "out").stdout
    moved = Path("out").rename(tmp_path / "moved here")
    for name, value in worker_environment().items():
        monkeypatch.setenv(name, value)
    # It would fetch a font for plots that are turned off.
    write({"Arial.ttf": b""}, Path(worker_environment()["YOLO_CONFIG_DIR"], "Ultralytics"))
    Path("elsewhere").mkdir()
    done = subprocess.run([sys.executable, "-c", TRAIN, moved / "data.yaml"], cwd="elsewhere", capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout.splitlines()[-1]) == [[[10, 8], [2, 2]], {"0": "no", "1": "1"}]


def test_pycocotools_reads_the_same_counts(mixed):
    cli("export", "data", "--format", "coco", "--to", "out")
    coco = COCO("out/annotations/instances_train.json")
    assert (len(coco.imgs), len(coco.anns)) == (5, 4)
    assert [each["bbox"] for each in coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(["can"])))] == [
        [10, 10, 20, 20]
    ] * 2
    assert all(Path("out/train", image["file_name"]).is_file() for image in coco.imgs.values())


def test_datasets_reads_the_imagefolder_with_its_class_names(mixed):
    cli("export", "data", "--format", "imagefolder", "--to", "out")
    loaded = datasets.load_dataset("./out", cache_dir="datasets-cache")
    assert loaded.num_rows == {"train": 5, "validation": 2}
    assert loaded["train"].features["objects"]["category"].feature.names == ["bottle", "can"]
    assert loaded["train"][1]["objects"] == {"id": [2], "area": [400], "bbox": [[10, 10, 20, 20]], "category": [1]}


@pytest.mark.parametrize("format", FORMATS)
def test_an_image_that_is_not_annotated_is_left_out_and_a_background_is_kept(mixed, format):
    cli("export", "data", "--format", format, "--to", "out")
    assert {Path(name).stem: boxes for name, boxes in labels(read("out")).items() if not boxes} == {"empty": []}


def test_pixels_and_boxes_agree_whether_or_not_a_reader_honours_exif():
    upright = np.zeros((40, 80, 3), np.uint8)
    upright[10:30, 10:30] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    write({"classes.txt": "bottle", "a.jpg": saved(np.rot90(upright).copy(), exif=exif), "a.txt": ROW})
    cli("export", "data", "--format", "yolo", "--to", "out")
    for flags in (cv2.IMREAD_COLOR, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION):
        assert extent(cv2.imread("out/images/train/a.jpg", flags)[..., 0] > 127) == BOX
    assert next(iter(labels(read("out")).values())) == [("bottle", BOX)]


def test_one_name_in_two_folders_gives_two_files():
    write({"classes.txt": "bottle", "x/a.jpg": photo(), "x/a.txt": ROW, "y/A.png": photo(1), "y/A.txt": ""})
    cli("export", "data", "--format", "voc", "--to", "out")
    assert sorted(map(len, labels(read("out")).values())) == [0, 1]


def test_a_class_name_cannot_lead_outside_the_folder(tmp_path):
    write({"a.jpg": photo(), "b.jpg": photo(1), "labels.csv": "file,label\na.jpg,../../escaped\nb.jpg,.."})
    cli("export", "data", "--format", "imagefolder", "--to", "deep/out")
    assert all(name.startswith(("data/", "deep/out/")) for name in snapshot(tmp_path))
    source = read("deep/out")
    assert sorted(source.classes[record.label] for record in source.records()) == ["..", "../../escaped"]


def test_it_replaces_its_own_files_and_no_others(mixed):
    write({"notes.txt": "mine"}, "out")
    cli("export", "data", "--format", "yolo", "--to", "out")
    cli("export", "data", "--format", "yolo", "--to", "out", "--set", "data.limit=1")
    assert len(list(Path("out/images/train").iterdir())) == 1
    write({"data.yaml": "edited"}, "out")
    before = snapshot("out")
    assert "was changed since" in cli("export", "data", "--format", "yolo", "--to", "out", status=2).stderr
    assert snapshot("out") == before
    assert before["notes.txt"] == b"mine"


def test_an_export_into_its_source_is_refused(mixed):
    assert "inside the data" in cli("export", "data", "--format", "coco", "--to", "data/coco", status=2).stderr


def test_a_recipe_is_not_taken_for_its_run(mixed):
    write({"mine.yaml": "data: data\nbranches: {original: {}}"}, ".")
    assert "such as runs/mine" in cli("export", "mine.yaml", "--format", "coco", "--to", "out", status=2).stderr


def test_leaked_images_can_be_left_out(mixed):
    write({"images/val/0.jpg": photo(0)})
    assert "will flatter scores" in cli("export", "data", "--format", "coco", "--to", "out").stdout
    cli("export", "data", "--format", "coco", "--to", "out", "--drop-leaked")
    assert len(read("out").splits["validation"]) == 1
