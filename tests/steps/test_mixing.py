import json

import numpy as np
import pytest

import augforge
from augforge.engine.table import boxes_of
from augforge.plugin import Transform, decode
from augforge.testing import conformance
from helpers import extent, photo, pixels, recipe, recipe_error, rows, saved, write, yolo

TestMosaic = conformance("mosaic")
TestMixup = conformance("mixup")


def coloured_objects():
    """Three images of different shapes, each with one object in a channel of its own."""
    files = {"data.yaml": "names: [red, green, blue]", "images/val/0.jpg": photo(5), "labels/val/0.txt": ""}
    for channel, (width, height) in enumerate([(120, 80), (60, 100), (200, 90)]):
        image = np.zeros((height, width, 3), np.uint8)
        image[height // 10 : height // 2, width // 2 : width * 9 // 10, channel] = 255
        files[f"images/train/{channel}.png"] = saved(image, "PNG")
        files[f"labels/train/{channel}.txt"] = f"{channel} 0.7 0.3 0.4 0.4"
    write(files)


@pytest.mark.parametrize(("step", "count"), [("mosaic", 4), ({"mosaic": {"scale": 2}}, 4), ("mixup", 2)])
def test_every_object_has_its_box_and_every_image_is_a_parent(step, count):
    coloured_objects()
    for row in rows(augforge.run(recipe(step, copies=5), workers=1)):
        image, boxes = decode(row["image"]["bytes"]).astype(int), boxes_of(row["objects"])
        image[image.min(axis=2) > 100] = 0  # the grey padding
        assert len(boxes) == count and set(row["parents"]) == {f"images/train/{each}.png" for each in boxes.labels}
        for box, label in zip(boxes.xyxy, boxes.labels, strict=True):
            left, top, right, bottom = np.rint(box + np.array([-2, -2, 2, 2])).clip(0).astype(int)
            window = image[top:bottom, left:right, label]
            assert np.add(extent(window > window.max() / 2), (left, top) * 2) == pytest.approx(box, abs=1.01)
        assert boxes.labels[0] not in boxes.labels[1:]


def test_unlabelled_images_are_not_mixed_and_a_changed_neighbour_rebuilds_the_branch():
    yolo()
    content = recipe("mosaic", data={"path": "data", "labelled": 2})
    made = rows(augforge.run(content, workers=1))
    labelled = {row["source_id"] for row in made if row["objects"]}
    assert all(set(row["parents"]) == (labelled if row["objects"] else {row["source_id"]}) for row in made)
    content = {"data": "data", "branches": {"made": {"source": {"classes": ["can"]}, "steps": ["mosaic"]}}}
    before = augforge.run(content, out="cans", workers=1).files("train")
    write({"labels/train/0.txt": "0 0.5 0.5 0.2 0.2"})
    assert augforge.run(content, out="cans", workers=1).files("train") != before


def test_an_image_with_a_class_label_is_mixed_within_its_class():
    write({f"{name}/{index}.jpg": photo(index + 10 * len(name)) for name in ("net", "rope") for index in range(3)})
    for row in rows(augforge.run(recipe("mixup", copies=3), workers=1)):
        assert len(row["parents"]) == 2 and len({name.partition("/")[0] for name in row["parents"]}) == 1


def test_a_step_that_does_not_say_that_it_mixes_is_told_to():
    class Sly(Transform):
        def apply(self, sample, draw):
            return draw.other_sample(sample)

    yolo()
    with pytest.raises(augforge.AugforgeError, match="mixes = True"):
        augforge.run(recipe("sly"), plugins=[Sly], workers=1)


@pytest.mark.parametrize(
    ("name", "strength"),
    [("FDA", {"beta_limit": [0.2, 0.3]}), ("HistogramMatching", {}), ("PixelDistributionAdaptation", {})],
)
def test_a_transform_takes_the_look_of_reference_images_which_count_in_leak_checks(name, strength):
    yolo(train=2, val=2)
    dark = pixels(7, 300, 300) // 3
    write({"dark.png": saved(dark, "PNG")}, "site")
    write({"images/val/0.jpg": saved(dark)})
    step = {"albumentations": {"transforms": [{name: {"reference_images": "site", "p": 1, **strength}}]}}
    run = augforge.run(recipe(step, copies=3), workers=1)
    for row in rows(run):
        assert decode(row["image"]["bytes"]).mean() < 100  # the sources' is about 125
        assert json.loads(row["trace"])[0]["drawn"][0]["reference"] == "dark.png"
    assert [row["leaked"] for row in rows(run, "validation")] == [True, False]
    assert "reference_images: PATH" in recipe_error(recipe({"albumentations": {"transforms": [name]}}))
