"""Public datasets as they were published."""

from collections import Counter

import pytest

from helpers import cli_json, read, shared

# Format, then images and boxes as labelled in each split, then boxes that have no area.
EXPECTED = {
    "deeptrash": ("yolo", [(1886, 2894), (624, 857), (621, 781)], 0),
    "aquarium": ("yolo", [(448, 3324), (127, 909), (63, 584)], 2),
    "litter": ("csv", [(369, 469)], 0),
    "screws": ("yolo", [(210, 591), (20, 53), (10, 39)], 0),
    "seabed": ("images", [(550, 0)], 0),
    "bccd": ("voc", [(205, 2805), (87, 1138), (72, 945)], 2),
    "chess-coco": ("coco", [(29, 376)], 0),
    "bolts-polygons": ("yolo", [(10, 382)], 0),
    "trashbags-polygons": ("yolo", [(117, 452), (25, 125), (4, 29)], 0),  # one more is a repeat
    "gluetubes-keypoints": ("yolo", [(111, 185), (23, 41)], 0),
    "pens-obb": ("yolo", [(102, 117), (9, 10), (4, 5)], 0),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_it_loads_without_options_with_its_published_counts(name):
    format, splits, faulty = EXPECTED[name]
    report = cli_json("inspect", shared(name))
    assert report["format"] == format
    assert [split["images"] for split in report["splits"].values()] == [images for images, _ in splits]
    assert sum(split["boxes"] for split in report["splits"].values()) == sum(boxes for _, boxes in splits) - faulty
    assert Counter(problem["kind"] for problem in report["problems"])["zero_area"] == faulty


def leaks(source):
    return [sum(record.leaked for record in source.splits[split]) for split in ("validation", "test")]


def test_deeptrash_leaks_until_it_is_split_again():
    validation, test = leaks(read(shared("deeptrash")))
    assert 210 <= validation <= 220
    assert 160 <= test <= 170
    assert leaks(read(shared("deeptrash"), split={})) == [0, 0]


def test_aquarium_is_not_accused():
    assert sum(leaks(read(shared("aquarium")))) <= 12


def test_the_copies_in_screws_are_grouped_and_the_namesakes_in_litter_are_not():
    assert list(Counter(record.group for record in read(shared("screws")).splits["train"]).values()) == [3] * 70
    assert len({record.group for record in read(shared("litter")).records()}) == 369
