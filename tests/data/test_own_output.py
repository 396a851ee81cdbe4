"""What augforge wrote inside a dataset's folder is not part of the dataset."""

import shutil
from pathlib import Path

import datasets
import pytest

from augforge.data.readers.huggingface import open_folder
from augforge.views.preview import png_mark
from helpers import ROW, cli, ids, labels, photo, pixels, read, refusal, saved, write, yolo, zipped

PACKS = pytest.mark.parametrize("pack", [lambda folder: folder, zipped])
RUN = {
    ".augforge/lock": "",
    "run.json": {"versions": {"augforge": "0.1.0"}, "fingerprints": {"data_path": "."}},
    "dataset/data/train-0.parquet": b"",
    "fits/dcgan-0123456789ab/history/1.jpg": photo(9),
    "checks/yolo/baseline-seed0-0123abcd/detections.json": '[{"bbox": [1, 2, 3, 4]}]',
}


def export(format, to):
    cli("export", yolo("other", train=3, val=1), "--format", format, "--to", to)


@PACKS
@pytest.mark.parametrize("format", ["yolo", "coco", "voc", "imagefolder"])
def test_an_export_a_preview_and_a_recipe_change_nothing(format, pack):
    before = labels(read(write({"set/classes.txt": "can", "set/a.jpg": photo(50), "set/a.txt": ROW})))
    export(format, "data/exported")
    write({"sheet.png": saved(pixels(), "PNG", pnginfo=png_mark()), "data.yaml": "data: .\nbranches: {}"})
    assert labels(read(pack(Path("data")))) == before


@PACKS
def test_an_export_is_read_when_it_is_all_there_is(pack):
    export("yolo", "data/exported")
    assert len(read(pack(Path("data/exported"))).records()) == 4
    Path("data/exported.zip").unlink(missing_ok=True)
    assert len(read(pack(Path("data"))).records()) == 4


def test_of_two_exports_one_must_be_named():
    export("yolo", "data/first")
    export("coco", "data/second")
    assert "read only if you name it" in refusal()


@PACKS
@pytest.mark.parametrize("out", ["", "labels", "images/train", "runs/first"])
def test_a_run_hides_none_of_the_users_files(out, pack):
    before = labels(read(yolo(train=2)))
    write(RUN, f"data/{out}")
    source = read(pack(Path("data")))
    assert (labels(source), source.problems) == (before, [])


def test_an_export_hides_none_of_the_users_files():
    export("yolo", "data/train")
    write({"train/mine.jpg": photo(50)})
    assert ids(read()) == {"train": ["train/mine.jpg"]}


@pytest.mark.parametrize("name", ["exp[1]", "what?", "plain"])
def test_a_hugging_face_dataset_opens_in_any_folder(name):
    table = datasets.Dataset.from_dict({"image": [{"bytes": photo(), "path": None}]})
    table.cast_column("image", datasets.Image()).to_parquet("made/train.parquet")
    folder = Path(shutil.move("made", Path(name).resolve()))
    assert len(open_folder(folder)["train"]) == 1
    write(RUN, folder / "train")
    assert ids(read(folder)) == {"train": ["train/0"]}
