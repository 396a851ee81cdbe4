"""Which file labels which image: namesakes, backups, files that are not read, and names of classes."""

import json
import unicodedata

import pytest

from augforge.data.unlabelled import image_set, outside_images
from helpers import BOX, ROW, ids, labels, only, photo, problems, read, refusal, write

RIGHT, WRONG = [("can", BOX)], [40, 5, 60, 25]


def coco(*rows):
    names = list(dict.fromkeys(name for _, _, name in rows))
    return {
        "images": [{"id": image, "file_name": image} for image in dict.fromkeys(image for image, _, _ in rows)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
        "annotations": [
            {"image_id": image, "category_id": names.index(name), "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for image, (x1, y1, x2, y2), name in rows
        ],
    }


def csv(*rows):
    lines = [",".join([image, *map(str, box), name]) for image, box, name in rows]
    return "\n".join(["filename,xmin,ymin,xmax,ymax,class", *lines])


def voc(box):
    x1, y1, x2, y2 = box
    edges = f"<xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
    return (
        f"<annotation><filename>a.jpg</filename><object><name>can</name><bndbox>{edges}</bndbox></object></annotation>"
    )


def row(image, box=BOX, name="can"):
    return image, box, name


def photos(*names):
    return write({name: photo(seed) for seed, name in enumerate(names)})


TABLES = pytest.mark.parametrize(("table", "suffix"), [(coco, "json"), (csv, "csv")])


@TABLES
@pytest.mark.parametrize("prefix", ["", "C:\\sets\\"])
@pytest.mark.parametrize(
    ("present", "missing"),
    [
        (["day1/7.jpg", "day2/8.jpg"], "day2/7.jpg"),
        (["day1/7.jpg", "day3/7.jpg"], "day2/7.jpg"),
        (["day1/images/7.jpg"], "day2/images/7.jpg"),
        (["7.jpg"], "7.png"),
    ],
)
def test_a_missing_images_boxes_go_to_no_namesake(table, suffix, prefix, present, missing):
    photos(*present)
    write({f"ann.{suffix}": table(row(prefix + missing, WRONG), *(row(prefix + image) for image in present))})
    assert labels(read()) == dict.fromkeys(present, RIGHT)
    assert [kind for _, kind, _ in problems()] == ["missing_image"]


@TABLES
def test_a_folders_own_file_labels_no_other_folder(table, suffix):
    photos("day1/6.jpg", "day1/7.jpg", "day2/8.jpg")
    write({f"day1/ann.{suffix}": table(row("6.jpg")), f"day2/ann.{suffix}": table(row("7.jpg"), row("8.jpg"))})
    assert labels(read()) == {"day1/6.jpg": RIGHT, "day1/7.jpg": None, "day2/8.jpg": RIGHT}


@pytest.mark.parametrize("place", ["{0}/{1}", "{0}/{2}/{1}", "{2}/{0}/{1}"])
def test_a_voc_file_labels_no_namesake(place):
    first, second = place.format("day2", "a.jpg", "JPEGImages"), place.format("day1", "b.jpg", "JPEGImages")
    photos(first, second)
    write({place.format(day, "a.xml", "Annotations"): voc(box) for day, box in (("day1", WRONG), ("day2", BOX))})
    assert labels(read()) == {first: RIGHT, second: None}


@TABLES
def test_images_that_were_moved_into_one_folder_are_found_unless_two_had_one_name(table, suffix):
    photos("images/1.jpg", "images/2.jpg")
    rows = [row("day1/1.jpg"), row("day2/2.jpg")]
    assert list(labels(read(write({f"ann.{suffix}": table(*rows)}))).values()) == [RIGHT] * 2
    assert 'could be "day1/1.jpg" or' in refusal(write({f"ann.{suffix}": table(*rows, row("day2/1.jpg", WRONG))}))


@TABLES
@pytest.mark.parametrize("backup", ["ann - Copy", "ann_old", "v1/ann"])
def test_two_files_that_disagree_are_refused_until_one_is_named(table, suffix, backup):
    photos("a.jpg")
    write({f"ann.{suffix}": table(row("a.jpg")), f"{backup}.{suffix}": table(row("a.jpg", WRONG))})
    assert f'`annotations: "ann.{suffix}"`' in refusal(on_error="skip")
    assert "disagree about a.jpg" in refusal(annotations=f"*.{suffix}")
    assert only(read(annotations=f"ann.{suffix}")) == RIGHT
    assert len(only(read(annotations=[f"ann.{suffix}", f"{backup}.{suffix}"]))) == 2
    assert only(read(write({f"{backup}.{suffix}": table(row("a.jpg"))}))) == RIGHT


def test_an_image_that_only_a_backup_labels_is_refused():
    photos("a.jpg", "b.jpg")
    write({"ann.csv": csv(row("a.jpg")), "ann_old.csv": csv(row("a.jpg"), row("b.jpg"))})
    assert "disagree about b.jpg" in refusal()


@pytest.mark.parametrize(
    ("files", "right"),
    [
        ({"Annotations/a.xml": voc(BOX), "Annotations_old/a.xml": voc(WRONG)}, "Annotations"),
        ({"a.xml": voc(BOX), "a - Copy.xml": voc(WRONG)}, "a.xml"),
        ({"classes.txt": "can", "labels/a.txt": ROW, "images/a.txt": "0 0.5 0.5 0.1 0.1"}, "labels"),
        ({"classes.txt": "can", "labels/a.txt": ROW * 2 + "0 0.5 0.5 0.1 0.1", "a.xml": voc(BOX)}, "a.xml"),
    ],
)
def test_files_for_one_image_must_agree_too(files, right):
    photos("images/a.jpg")
    assert "disagree about images/a.jpg" in refusal(write(files))
    assert only(read(annotations=right)) == RIGHT


@TABLES
@pytest.mark.parametrize("whole", ["all", "zz", "trainval"])
def test_a_file_of_everything_only_fills_in(table, suffix, whole):
    photos("a.jpg", "b.jpg", "c.jpg")
    parts = {whole: "abc", "train_labels": "a", "val_labels": "b"}
    write({f"{name}.{suffix}": table(*(row(f"{each}.jpg") for each in part)) for name, part in parts.items()})
    assert {split: sorted(each) for split, each in ids(read()).items()} == {
        "train": ["a.jpg", "c.jpg"],
        "validation": ["b.jpg"],
    }


@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": voc(BOX), "b.xml": voc(BOX), "ImageSets/Main/train.txt": "a", "ImageSets/Main/val.txt": "b"},
        {"train.json": coco(row("a.jpg")), "val.json": coco(row("b.jpg"))},
        {"ann.csv": "filename,label,split\na.jpg,can,train\nb.jpg,can,val"},
        {"obj.names": "can", "images/a.txt": f"{ROW[:-1]} 9", "train.txt": "a.jpg", "valid.txt": "b.jpg"},
    ],
)
def test_an_image_set_has_the_splits_that_the_annotations_give(files):
    photos("images/a.jpg", "images/b.jpg")
    write(files)
    assert ids(image_set("data:val")) == {"validation": ["images/b.jpg"]}
    assert ids(image_set("data:train")) == ids(outside_images("data", None, 0)) == {"train": ["images/a.jpg"]}


UNREAD = {
    "label_2/a.txt": ("can 0.00 0 -0.2 20.00 16.00 60.00 48.00 1.5 1.6 4.1 1.8 1.4 8.4 0.01", "KITTI"),
    "gt/gt.txt": ("1,1,20,16,40,22,1,1,1\n", "MOT"),
    "project.json": (json.dumps({"a.jpg1": {"regions": [{"shape_attributes": {}}]}}), "VIA"),
    "export.csv": ('image,label\na.jpg,"[{""rectanglelabels"": [""can""]}]"', "Label Studio"),
    "dive.txt": ("file\txmin\tymin\txmax\tymax\na.jpg\t10\t10\t30\t30", ".tsv"),
    "annotations.json": ("", "Export the labels"),
    "dive.xlsx": (b"PK", "Save it as CSV"),
    "dive.json": (json.dumps([{"image": "a.jpg", "coordinates": {"x": 1}}]), "Export the labels"),
    "yolo_out/a.txt": (ROW, '`annotations: "yolo_out"`'),
    "masks/a.png": (photo(format="PNG"), "Export the labels"),
}


@pytest.mark.parametrize("file", UNREAD)
def test_a_dataset_whose_labels_were_not_read_is_refused(file):
    content, advice = UNREAD[file]
    photos("images/a.jpg")
    message = refusal(write({file: content, "classes.txt": "can"}))
    assert f"data/{file}: this looks like labels" in message
    assert advice in message
    assert not read(format="images").has_boxes


def test_yolo_labels_in_any_folder_can_be_named():
    photos("images/train/a.jpg", "images/val/a.jpg")
    write({"classes.txt": "can", "out/train/a.txt": ROW, "out/val/a.txt": ""})
    assert list(labels(read(annotations="out")).values()) == [RIGHT, []]
    assert 'has no file "nowhere"' in refusal(annotations="nowhere")


def test_an_image_whose_labels_were_not_read_is_no_background():
    photos("images/a.jpg", "images/b.jpg")
    write({"data.yaml": "names: [can]", "labels/a.txt": ROW, "more/b.txt": ROW})
    assert list(labels(read()).values()) == [RIGHT, None]
    assert ("warning", "unread_labels", "data/more/b.txt") in problems()


def test_ordinary_files_beside_images_are_not_accused():
    photos("a.jpg")
    write({"README.txt": "1 2 3 4", "notes.txt": "Dive 3, 2024-05-01", "camera.json": {"iso": 100}, "v.mp4": b"?"})
    assert problems() == []


@TABLES
def test_two_spellings_of_one_name_are_one_class(table, suffix):
    photos("a.jpg")
    rows = row("a.jpg", BOX, unicodedata.normalize("NFD", "déchet")), row("a.jpg", WRONG, "déchet ")
    assert len(read(write({f"ann.{suffix}": table(*rows)})).classes) == 1


@TABLES
def test_names_that_differ_in_case_are_asked_about(table, suffix):
    photos("a.jpg")
    write({f"ann.{suffix}": table(row("a.jpg", BOX, "Bottle"), row("a.jpg", WRONG, "bottle"))})
    assert 'are "Bottle" and "bottle" one class?' in refusal()
    assert read(classes={"Bottle": "bottle"}).classes == ["bottle"]
    assert read(classes={"Bottle": "Bottle"}).classes == ["Bottle", "bottle"]


@pytest.mark.parametrize("name", [None, "", " "])
def test_a_class_without_a_name_is_refused_if_it_is_used(name):
    photos("a.jpg")
    assert "category 0 has no name" in refusal(write({"ann.json": coco(row("a.jpg", BOX, name))}))
    unused = coco(row("a.jpg"))
    unused["categories"].append({"id": 7, "name": name})
    assert read(write({"ann.json": unused})).classes == ["can"]
    lines = json.dumps({"file_name": "a.jpg", "objects": {"bbox": [BOX], "category": [name]}})
    assert "objects.category" in refusal(write({"a.jpg": photo(), "metadata.jsonl": lines}, "rows"), box_format="xyxy")
