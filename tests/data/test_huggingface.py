"""Hugging Face datasets in memory and on disk, `imagefolder`, and folders without annotation files."""

import json

import datasets
import pytest

from augforge.data.load import load
from augforge.data.options import DataOptions
from augforge.errors import UserError
from helpers import BOX, ids, labels, only, photo, read, refusal, write

NAMES = datasets.ClassLabel(names=["bottle", "can"])
NUMBERS = datasets.List(datasets.List(datasets.Value("float32")))


def dataset(columns, features=None, image="image"):
    count = len(next(iter(columns.values()), [None]))
    table = datasets.Dataset.from_dict({image: [{"bytes": photo(i), "path": None} for i in range(count)], **columns})
    for name, feature in {image: datasets.Image(), **(features or {})}.items():
        table = table.cast_column(name, feature)
    return table


def detections(*boxes):
    rows = [None if each is None else {"bbox": each, "category": [1] * len(each)} for each in boxes]
    return dataset({"objects": rows}, {"objects": {"bbox": NUMBERS, "category": datasets.List(NAMES)}})


def in_memory(data, **options):
    return load(DataOptions(**options), in_memory=data)


@pytest.mark.parametrize(
    ("box_format", "box"),
    [
        ("xywh", [10, 10, 20, 20]),
        ("coco", [10, 10, 20, 20]),
        ("xyxy", BOX),
        ("cxcywh", [20, 20, 20, 20]),
        ("yolo", [0.25, 0.5, 0.25, 0.5]),
        ("yxyx_relative", [0.25, 0.125, 0.75, 0.375]),
    ],
)
def test_box_format_says_what_the_numbers_mean(box_format, box):
    assert only(in_memory(detections([box]), box_format=box_format)) == [("can", BOX)]


def test_an_ambiguous_format_is_asked_for():
    with pytest.raises(UserError, match=r"could be xywh or xyxy or cxcywh.*Set `box_format`"):
        in_memory(detections([[12, 10, 20, 20]]))


def test_the_only_format_that_fits_is_used_and_said():
    source = in_memory(detections([[60, 20, 78, 38]]))
    assert only(source) == [("can", [60, 20, 78, 38])]
    assert "read as xyxy" in source.problems[0].message


def test_backgrounds_and_images_not_annotated_stay_apart():
    assert list(labels(in_memory(detections([BOX], [], None), box_format="xyxy")).values()) == [
        [("can", BOX)],
        [],
        None,
    ]


def test_columns_names_unusual_columns_and_a_list_of_objects_works():
    table = dataset({"finds": [[{"where": BOX, "kind": "net"}]]}, image="photo")
    columns = {"objects": "finds", "bbox": "where", "category": "kind"}
    assert only(in_memory(table, columns=columns, box_format="xyxy")) == [("net", BOX)]
    with pytest.raises(UserError, match=r'no column "finds\.were"\. Did you mean "finds\.where"'):
        in_memory(table, columns={"bbox": "finds.were"})


def test_labels_or_nothing_are_enough():
    source = in_memory(dataset({"label": [1, 0, -1]}, {"label": NAMES}))
    assert [record.label for record in source.records()] == [1, 0, None]
    assert source.classes == ["bottle", "can"]
    plain = in_memory(dataset({}))
    assert not plain.has_boxes
    assert not plain.has_labels


def test_an_image_that_is_only_a_path_keeps_its_bytes():
    table = datasets.Dataset.from_dict({"image": [str(write({"a.jpg": photo()}) / "a.jpg")]})
    source = in_memory(table.cast_column("image", datasets.Image()))
    assert source.records()[0].read() == photo()


@pytest.mark.parametrize("form", ["saved", "parquet"])
def test_a_dataset_on_disk_keeps_its_splits(form):
    splits = datasets.DatasetDict(train=detections([BOX], None), valid=detections([]))
    if form == "saved":
        splits.save_to_disk("data")
    else:
        for name, part in splits.items():
            part.to_parquet(f"data/{name}.parquet")
    source = read(box_format="xyxy")
    assert {split: len(records) for split, records in source.splits.items()} == {"train": 2, "validation": 1}
    assert list(labels(source).values()) == [[("can", BOX)], None, []]


def test_a_mistyped_local_path_is_not_taken_for_a_hub_id():
    write({"sets/litter/a.jpg": photo()}, ".")
    assert refusal("sets/liter") == 'sets/liter: no such file or folder. Did you mean "sets/litter"?'


@pytest.mark.parametrize("name", ["metadata.jsonl", "metadata.csv"])
def test_imagefolder_reads_its_metadata(name):
    objects = {"bbox": [BOX], "categories": ["net"]}
    quoted = json.dumps(objects).replace('"', '""')
    text = (
        json.dumps({"file_name": "a.jpg", "objects": objects})
        if "json" in name
        else f'file_name,objects\na.jpg,"{quoted}"'
    )
    source = read(write({"train/a.jpg": photo(), f"train/{name}": f"\ufeff{text}\r\n\r\n"}), box_format="xyxy")
    assert source.format == "imagefolder"
    assert only(source) == [("net", BOX)]


def test_imagefolder_refuses_rows_that_differ_however_often_each_is_repeated():
    lines = [json.dumps({"file_name": "a.jpg", "label": label}) for label in ("net", "can", "can")]
    assert "two rows that differ" in refusal(write({"a.jpg": photo(), "metadata.jsonl": "\n".join(lines)}))


def test_class_folders_give_labels_and_splits():
    names = ["train/can/a.jpg", "train/net/a.jpg", "val/net/train.jpg"]
    source = read(write({name: photo(seed) for seed, name in enumerate(names)}))
    assert ids(source) == {"train": names[:2], "validation": names[2:]}
    assert [source.classes[record.label] for record in source.records()] == ["can", "net", "net"]


def test_a_class_called_train_is_not_a_split():
    assert read(write({"bus/a.jpg": photo(), "train/a.jpg": photo(1)})).classes == ["bus", "train"]


def test_plain_images_are_not_annotated():
    source = read(write({"a.jpg": photo(), "train.png": photo(1)}))
    assert source.format == "images"
    assert labels(source) == {"a.jpg": None, "train.png": None}


def test_a_stray_json_file_beside_parquet_files_is_not_taken_for_data():
    rows = {"objects": [{"bbox": [[10, 10, 20, 20]], "category": ["can"]}], "image": [{"bytes": photo(), "path": None}]}
    write({"train/notes.json": {"camera": "left"}, "train/more.json": {"camera": "right"}})
    datasets.Dataset.from_dict(rows).cast_column("image", datasets.Image()).to_parquet("data/train/0.parquet")
    source = read(box_format="xywh")
    assert [len(record.boxes) for record in source.records()] == [1]
    assert "only the Parquet files are read" in str(source.problems[0])
