"""YOLO and Darknet, as people really save them."""

import unicodedata
from pathlib import Path

import pytest

from helpers import BOX, ROW, ids, labels, only, photo, problems, read, refusal, write, yolo, zipped

BOTTLE = [("bottle", BOX)]


def one_image(label=ROW, yaml="names: [bottle, can]\n", **more):
    return write({"data.yaml": yaml, "images/train/a.jpg": photo(), "labels/train/a.txt": label, **more})


@pytest.mark.parametrize(
    "text",
    [
        ROW,
        "\ufeff" + ROW,
        ROW.replace("\n", "\r\n"),
        ROW.replace(" ", "\t"),
        f"\n\n  {ROW}\n \n",
        ROW.strip(),
        "0 2.5e-1 5E-1 .25 5.0e-01\n",
        "0.0 0.25 0.5 0.25 0.5\n",
        "0 0.25 0.5 0.25 0.5 0.93\n",
        "0 0,25 0,5 0,25 0,5\n",
        ROW + ROW,
        "0 0.25 0.5 -0.25 -0.5\n",
        "0 0.125 0.25 0.375 0.25 0.3 0.75\n",
        ROW + "1 0.5 0.5 0 0.2\n",
    ],
)
def test_ordinary_label_text_gives_the_clean_box(text):
    assert only(read(one_image(text))) == BOTTLE


@pytest.mark.parametrize(
    ("row", "kind"),
    [
        (ROW, "repeated_box"),
        ("1 0.5 0.5 0 0.2", "zero_area"),
        ("1 0.5 0.5 -0.2 0.2", "reversed_corners"),
        ("1 0.95 0.5 0.2 0.2", "over_edge"),
        ("1 1.3 0.5 0.2 0.2", "outside_image"),
    ],
)
def test_a_repair_is_reported_with_its_file_and_line(row, kind):
    assert problems(one_image(f"{ROW}\n{row}")) == [("warning", kind, "data/labels/train/a.txt:3")]


def test_a_box_a_little_over_the_edge_is_clipped():
    assert only(read(one_image("0 0.9 0.5 0.21 1.0000005"))) == [("bottle", [63.6, 0, 80, 40])]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0 20 20 20 20", "looks like pixels"),
        ("2 0.5 0.5 0.1 0.1", "class 2 has no name"),
        ("0.5 0.5 0.5 0.1 0.1", "class 0.5 has no name"),
        ("0 0.5 0.5 0.1", "expected"),
        ("bottle 0.5 0.5 0.1 0.1", '"bottle" is not a number'),
        ("0 nan 0.5 0.1 0.1", "not a finite number"),
    ],
)
def test_a_label_that_would_need_a_guess_is_an_error(row, cause):
    message = refusal(one_image(ROW + row))
    assert "data/labels/train/a.txt:2: " in message
    assert cause in message


def test_confidences_are_said_to_be_left_behind():
    source = read(one_image("0 0.1 0.1 0.3 0.1 0.2 0.4\n1 0.5 0.5 0.1 0.1 0.9"))
    assert [problem.message.split()[0] for problem in source.problems] == ["confidences"]


@pytest.mark.parametrize(
    "name",
    ["a b.jpg", "a.b.c.jpg", "плёнка 海.jpg", "A.JPG", "a.JpEg", "train.png", unicodedata.normalize("NFD", "é.jpg")],
)
@pytest.mark.parametrize("pack", [lambda folder: folder, zipped])
def test_any_file_name_finds_its_labels(name, pack):
    label = f"labels/train/{unicodedata.normalize('NFC', name).rpartition('.')[0]}.txt"
    folder = write({"data.yaml": "names: [bottle]", f"images/train/{name}": photo(), label: ROW})
    assert labels(read(pack(folder))) == {f"images/train/{unicodedata.normalize('NFC', name)}": BOTTLE}


def test_an_image_called_train_stays_in_its_own_split():
    one_image(**{"images/val/train.png": photo(1), "labels/val/train.txt": ROW})
    assert ids(read()) == {"train": ["images/train/a.jpg"], "validation": ["images/val/train.png"]}


@pytest.mark.parametrize("pack", [lambda folder: folder, zipped])
def test_a_wrapping_folder_and_clutter_change_nothing(pack):
    files = {"data.yaml": "names: [bottle]", "images/train/a.jpg": photo(), "labels/train/a.txt": ROW}
    clutter = ["__MACOSX/set/images/train/._a.jpg", "set/images/train/._a.jpg", "set/labels/train/._a.txt"]
    clutter += ["set/images/train/Thumbs.db", ".DS_Store"]
    source = read(pack(write({f"set/{name}": data for name, data in files.items()} | dict.fromkeys(clutter, b"\0\5"))))
    assert labels(source) == {"images/train/a.jpg": BOTTLE}
    assert not source.problems


def test_one_name_in_two_folders_keeps_each_its_own_labels():
    one_image(**{"images/train/more/a.jpg": photo(1), "labels/train/more/a.txt": "1" + ROW[1:]})
    assert labels(read()) == {"images/train/a.jpg": BOTTLE, "images/train/more/a.jpg": [("can", BOX)]}


def test_one_stem_with_two_suffixes_shares_labels_only_if_it_is_one_picture():
    assert list(labels(read(one_image(**{"images/train/a.png": photo(format="PNG")}))).values()) == [BOTTLE] * 2
    message = refusal(one_image(**{"images/train/a.png": photo(1, format="PNG")}))
    assert "could label images/train/a.jpg or images/train/a.png" in message


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        ("[bottle, can]", ["bottle", "can"]),
        ("{1: can, 0: bottle}", ["bottle", "can"]),
        ("[no, 1]", ["no", "1"]),
        ("\n  0: null\n  1: 1.10", ["null", "1.10"]),
    ],
)
def test_class_names_stay_text(names, classes):
    source = read(one_image(yaml=f"names: {names}"))
    assert source.classes == classes
    assert only(source) == [(classes[0], BOX)]


@pytest.mark.parametrize(
    "yaml",
    [
        "train: train/images\nval: valid/images",
        "train: train/images\nvalid: valid/images",
        "train: ../train/images\nval: ../valid/images",
        "train: /Users/someone/set/train/images\nval: /Users/someone/set/valid/images",
        "train: C:\\sets\\one\\train\\images\nval: C:\\sets\\one\\valid\\images",
        "path: /home/someone/set\ntrain: train/images\nval: val/images",
        "train: [train/images]\nval:\n  - valid/images\ntest:",
        "train: train/images\nval: valid/images\ntest: test/images",
        "train: train.txt\nval: lists/val.txt",
        "\ufefftrain: train/images\r\nval: valid/images\r",
        "",
    ],
)
def test_data_yaml_finds_its_splits(yaml):
    files = {"data.yaml": f"{yaml}\nnames: [bottle]", "train.txt": "data\\train\\images\\a.jpg\r\n"}
    files |= {"lists/val.txt": "/content/valid/images/a.jpg"}
    for seed, split in enumerate(("train", "valid")):
        files |= {f"{split}/images/a.jpg": photo(seed), f"{split}/labels/a.txt": ROW}
    folder = write(files)
    for way in (folder, folder / "data.yaml", zipped(folder)):
        source = read(way)
        assert ids(source) == {"train": ["train/images/a.jpg"], "validation": ["valid/images/a.jpg"]}
        assert list(labels(source).values()) == [BOTTLE] * 2


def test_a_split_may_list_several_folders_and_an_absent_one_is_reported():
    more = {"images/extra/b.jpg": photo(1), "labels/extra/b.txt": ROW}
    one_image(yaml="train: [images/train, images/extra]\ntest: images/test\nnames: [bottle]", **more)
    assert ids(read()) == {"train": ["images/train/a.jpg", "images/extra/b.jpg"]}
    assert problems() == [("warning", "missing_split", "data/data.yaml")]


def test_a_missing_label_file_is_a_background_by_ultralytics_rule():
    assert labels(read(one_image(**{"images/train/b.jpg": photo(1)})))["images/train/b.jpg"] == []
    assert labels(read(unlabelled="unknown"))["images/train/b.jpg"] is None


def test_a_missing_label_file_is_not_annotated_where_backgrounds_have_empty_ones():
    one_image(**{"images/train/b.jpg": photo(1), "images/train/c.jpg": photo(2), "labels/train/c.txt": ""})
    assert list(labels(read()).values()) == [BOTTLE, None, []]


def test_a_split_without_any_labels_is_not_annotated():
    assert labels(read(one_image(**{"images/test/b.jpg": photo(1)})))["images/test/b.jpg"] is None


def test_an_image_whose_only_box_is_faulty_is_not_a_background():
    assert only(read(one_image("0 0.5 0.5 0 0"))) is None


def test_a_label_without_an_image_is_reported():
    one_image(**{"labels/train/gone.txt": ROW})
    assert problems() == [("warning", "missing_image", "data/labels/train/gone.txt")]


@pytest.mark.parametrize("names", ["obj.names", "train/_darknet.labels", "train/classes.txt"])
def test_darknet_has_labels_beside_the_images(names):
    write({names: "\ufeffcan\r\nbottle\r\n\r\n", "train/a.jpg": photo(), "train/a.txt": "1" + ROW[1:]})
    source = read(write({"train/b.jpg": photo(1)}))
    assert source.format == "darknet"
    assert labels(source) == {"train/a.jpg": BOTTLE, "train/b.jpg": None}


def test_a_cvat_export_takes_its_splits_from_list_files():
    files = {"obj.names": "bottle", "train.txt": "data/obj/a.jpg\n", "valid.txt": "data/obj/b.jpg\n"}
    write(files | {"obj/a.jpg": photo(), "obj/a.txt": ROW, "obj/b.jpg": photo(1), "obj/b.txt": ""})
    assert ids(read()) == {"train": ["obj/a.jpg"], "validation": ["obj/b.jpg"]}


def test_a_trainval_list_fills_in_what_the_others_leave():
    files = {"obj.names": "bottle", "trainval.txt": "obj/a.jpg\nobj/b.jpg\n", "test.txt": "obj/b.jpg\n"}
    write(files | {"obj/a.jpg": photo(), "obj/a.txt": ROW, "obj/b.jpg": photo(1), "obj/b.txt": ""})
    assert ids(read()) == {"train": ["obj/a.jpg"], "test": ["obj/b.jpg"]}


def test_labels_without_class_names_are_refused():
    assert "nothing names their classes" in refusal(write({"a.jpg": photo(), "a.txt": ROW}))


def test_paths_in_annotations_cannot_lead_outside_the_dataset(tmp_path):
    write({"private/b.jpg": photo(1), "private/b.txt": ROW}, ".")
    lists = {"train.txt": f"images/train/a.jpg\n../private/b.jpg\n{tmp_path}/private/b.jpg"}
    one_image(yaml=f"train: train.txt\nval: ../private\ntest: {tmp_path}/private\nnames: [bottle]", **lists)
    assert ids(read()) == {"train": ["images/train/a.jpg"]}


def test_an_image_whose_label_file_may_be_misnamed_is_not_a_background():
    yolo(train=3, val=2)
    first = sorted(Path("data").glob("labels/train/*.txt"))[0]
    first.rename(first.with_stem(f"{first.stem} (1)"))
    sorted(Path("data").glob("labels/val/*.txt"))[0].unlink()
    splits = read().splits
    assert [record.boxes is None for record in splits["train"]] == [True, False, False]
    assert [len(record.boxes) for record in splits["validation"]] == [0, 1]
