import json

import pytest

from helpers import BOX, ids, labels, only, photo, read, refusal, write

BOTTLE = [("bottle", BOX)]


def document(image=1, category=1, name="a.jpg", categories=None, **annotation):
    return {
        "images": [{"id": image, "file_name": name, "width": 80, "height": 40}],
        "categories": categories or [{"id": category, "name": "bottle"}],
        "annotations": [{"id": 1, "image_id": image, "category_id": category, "bbox": [10, 10, 20, 20], **annotation}],
    }


def one_image(content):
    return write({"images/a.jpg": photo(), "annotations.json": content})


@pytest.mark.parametrize(
    "content",
    [
        document(),
        document(image=0, category=0),
        document(image=907, category=44),
        document(image="a-1", category="plastic"),
        document(image="7", image_id=7),
        document(iscrowd=0),
        document(name="C:\\sets\\images\\a.jpg"),
        document(name="/home/someone/A.JPG"),
        document(bbox=["10", "10", "20", "20"]),
        document(bbox=[30, 30, -20, -20]),
        document(bbox=[], segmentation=[[10, 10, 30, 10, 20, 30]]),
        "\ufeff" + json.dumps(document(), indent=1).replace("\n", "\r\n"),
    ],
)
def test_ordinary_files_give_the_clean_box(content):
    assert only(read(one_image(content))) == BOTTLE


def test_an_unused_category_is_kept_unless_it_is_a_parent_or_a_namesake():
    def classes(*others):
        real = {"id": 5, "name": "bottle", "supercategory": "litter"}
        source = read(one_image(document(category=5, categories=[*others, real])))
        assert only(source) == BOTTLE
        return source.classes

    assert classes({"id": 2, "name": "can"}) == ["can", "bottle"]
    assert classes({"id": 0, "name": "bottle"}) == ["bottle"]
    assert classes({"id": 0, "name": "litter"}) == ["bottle"]


def test_repeated_annotation_ids_lose_no_box():
    content = document()
    content["annotations"].append(content["annotations"][0] | {"bbox": [40, 0, 10, 10]})
    assert only(read(one_image(content))) == [*BOTTLE, ("bottle", [40, 0, 50, 10])]


def test_splits_are_matched_by_class_name_and_keep_their_own_images():
    def named(*names):
        return document(categories=[{"id": number, "name": name} for number, name in enumerate(names, 1)])

    write({"train2017/a.jpg": photo(), "annotations/instances_train2017.json": named("bottle", "can")})
    source = read(write({"val2017/a.jpg": photo(1), "annotations/instances_val2017.json": named("can", "bottle")}))
    assert labels(source) == {"train2017/a.jpg": BOTTLE, "val2017/a.jpg": [("can", BOX)]}
    assert ids(source)["validation"] == ["val2017/a.jpg"]


def test_a_listed_image_without_boxes_is_a_background_and_an_unlisted_one_is_not_annotated():
    one_image(document() | {"annotations": []})
    assert labels(read(write({"images/b.jpg": photo(1)}))) == {"images/a.jpg": [], "images/b.jpg": None}


def test_attributes_are_said_to_be_left_behind():
    source = read(one_image(document(attributes={"wet": 1})))
    assert [problem.message.split()[0] for problem in source.problems] == ["attributes"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (document(category_id=9), "annotations[0]: category 9 has no name"),
        (document(bbox=[1, 2, 3]), "annotations[0]: `bbox` must be"),
        ('{"images": [],\n"annotations": [}', "annotations.json:2: not valid JSON"),
        ({"images": [{"id": 1}], "annotations": []}, "lacks 'file_name'"),
    ],
)
def test_a_fault_is_named(content, cause):
    assert cause in refusal(one_image(content))


def test_a_file_name_cannot_lead_outside_the_dataset():
    write({"b.jpg": photo(1)}, "private")
    assert labels(read(one_image(document(name="../private/b.jpg")))) == {"images/a.jpg": None}


def test_labels_in_an_unknown_format_are_not_silently_lost():
    write({"a.jpg": photo(), "a.json": {"shapes": []}})
    assert "looks like labels" in refusal()
    assert only(read(format="images")) is None
