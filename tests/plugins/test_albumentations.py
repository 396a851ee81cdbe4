import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import augforge
from augforge.boxes import Boxes
from augforge.plugin import Draw, Sample, StoredImages
from augforge_albumentations.library import A
from augforge_albumentations.step import Albumentations
from augforge_albumentations.tree import NEED_REFERENCES, TRANSFORMS
from helpers import BOX, apply, pixels, recipe, recipe_error, rows, write, yolo


def step(*transforms):
    return {"albumentations": {"transforms": list(transforms)}}


@pytest.mark.parametrize("name", [name for name, kind in TRANSFORMS.items() if issubclass(kind, A.ImageOnlyTransform)])
def test_every_pixel_transform_runs_from_its_seed_and_leaves_boxes_alone(name):
    references = {"reference_images": "site"} if name in NEED_REFERENCES else {}
    augmenter = Albumentations(Albumentations.Options(transforms=[{name: {"p": 1, **references}}]))
    augmenter.load(StoredImages.pack([Sample(pixels(1)), Sample(pixels(2))], "reference"))
    first, again = (augmenter.apply(Sample(pixels(0, 96, 64), Boxes([BOX], [1])), Draw(5)) for _ in range(2))
    assert np.array_equal(first.image, again.image)
    assert (first.image.shape, first.image.dtype) == ((64, 96, 3), np.uint8)
    assert (first.boxes.xyxy.tolist(), first.boxes.labels.tolist()) == ([BOX], [1])


def test_nested_containers_choose_as_albumentations_would():
    yolo(train=1)
    flips = [{"HorizontalFlip": {"p": 1}}, {"VerticalFlip": {"p": 1}}]
    some = {"SomeOf": {"n": 2, "transforms": [{"OneOf": {"p": 1, "transforms": flips}}, {"InvertImg": {"p": 1}}]}}
    run = augforge.run(recipe(step(some), copies=100), workers=1)
    seen = Counter()
    for row in rows(run):
        names = tuple(each["transform"] for each in json.loads(row["trace"])[0]["drawn"])
        assert row["objects"]["bbox"][0][0] == (50 if "HorizontalFlip" in names else 10)
        seen[names] += 1
    assert set(seen) == {("HorizontalFlip", "InvertImg"), ("VerticalFlip", "InvertImg")}
    assert min(seen.values()) > 30


@pytest.mark.parametrize(
    ("transform", "cause"),
    [
        ("HorizontalFlp", 'Did you mean "HorizontalFlip"?'),
        ({"GaussNoise": {"var_limit": [10, 50]}}, 'GaussNoise has no argument "var_limit"'),
        ({"OneOf": [{"Affine": {"rotat": 5}}]}, 'no argument "rotat". Did you mean "rotate"?'),
        ({"RandomCrop": {"height": 5}}, 'needs the argument "width"'),
        ({"Blur": {"p": 2}}, "less than or equal to 1"),
        ({"OneOf": {"p": "half", "transforms": ["Blur"]}}, "p must be a number"),
        ("Normalize", "makes floats"),
        ("RandomGridShuffle", "no box can follow"),
        ({"SelectiveChannelTransform": {"transforms": [{"MotionBlur": {"allow_shifted": True}}]}}, "move nothing"),
        ("ZoomBlur", "no box can follow"),
        ({"ConstrainedCoarseDropout": {"mask_indices": [1]}}, "Choose objects with bbox_labels"),
        ({"CropAndPad": {"px": 40, "border_mode": 4}}, "reflects the picture"),
        ({"OneOf": [{"Affine": {"border_mode": 3}}]}, "wraps the picture"),
    ],
)
def test_a_wrong_or_unsafe_transform_is_refused_before_any_work(transform, cause):
    assert cause in recipe_error(recipe(step(transform)))


def test_a_reflected_border_is_allowed_where_there_are_no_boxes():
    yolo(train=1)
    content = recipe(step({"Pad": {"padding": 9, "border_mode": 4}}), data={"path": "data", "format": "images"})
    assert rows(augforge.run(content, workers=1))[0]["width"] == 98


def test_a_box_a_hair_over_the_edge_passes_and_its_label_stays_an_integer():
    yolo(train=1)
    write({"labels/train/0.txt": "1 0.5 0.5 1.000001 1.000001"})
    (row,) = rows(augforge.run(recipe(step({"HorizontalFlip": {"p": 1}})), workers=1))
    assert json.dumps(row["objects"]) == '{"bbox": [[0.0, 0.0, 80.0, 40.0]], "category": [1]}'


def test_it_is_imported_without_torch_or_an_update_check():
    code = """
import sys, augforge_albumentations.step as step, os
assert "torch" not in sys.modules and os.environ["NO_ALBUMENTATIONS_UPDATE"] == "1"
import albumentations
print(albumentations.ToTensorV2.__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "ToTensorV2\n"


def test_what_it_needs_scipy_and_the_hub_for_works_though_they_are_imported_late():
    code = """
import sys, numpy, augforge_albumentations.step, albumentations as A
assert not {"scipy.special", "huggingface_hub.hf_api"} & set(sys.modules)
A.RingingOvershoot(p=1)(image=numpy.zeros((20, 20, 3), "uint8"))
print(type(A.core.hub_mixin.HfApi()).__module__, A.core.hub_mixin.HfHubHTTPError.__name__)
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == "huggingface_hub.hf_api HfHubHTTPError\n"


def test_a_long_motion_blur_moves_no_box_by_default():
    made = apply(step({"MotionBlur": {"blur_limit": [3, 31], "p": 1}}), pixels(), Boxes([BOX], [0]), seeds=range(50))
    assert all(each.boxes.xyxy.tolist() == [BOX] for each in made)


def holes_by_box(**arguments):
    """Whether ConstrainedCoarseDropout cut into a bottle, a can, a crowd of cans, and anything else."""
    dropout = {"ConstrainedCoarseDropout": {"p": 1, **arguments}}
    augmenter = Albumentations(Albumentations.Options(transforms=[{"Sequential": {"p": 1, "transforms": [dropout]}}]))
    augmenter.classes = ["bottle", "can"]
    boxes = Boxes([[0, 0, 30, 30], [30, 0, 60, 30], [60, 0, 90, 30]], [0, 1, 1], crowd=[False, False, True])
    image = augmenter.apply(Sample(np.full((30, 120, 3), 255, np.uint8), boxes), Draw(0)).image
    return [bool((part == 0).any()) for part in np.split(image, 4, axis=1)]


def test_constrained_dropout_cuts_holes_in_the_objects_of_the_chosen_classes():
    assert holes_by_box() == [True, True, False, False]
    assert holes_by_box(bbox_labels=["can"]) == holes_by_box(bbox_labels=[1]) == [False, True, False, False]
    with pytest.raises(augforge.UserError, match=r'no class "cna"\. Did you mean "can"'):
        holes_by_box(bbox_labels=["cna"])
    with pytest.raises(augforge.UserError, match='no class "2"'):
        holes_by_box(bbox_labels=[2])


@pytest.mark.parametrize(
    "transform",
    [
        {"BBoxSafeRandomCrop": {}},
        {"RandomSizedBBoxSafeCrop": {"height": 30, "width": 30}},
        {"AtLeastOneBBoxRandomCrop": {"height": 30, "width": 30}},
    ],
)
def test_a_crop_that_reads_boxes_keeps_the_object(transform):
    for made in apply(step(transform), pixels(0, 300, 200), Boxes([[200, 150, 220, 170]], [0]), seeds=range(20)):
        assert made.boxes.visible.tolist() == pytest.approx([1], abs=0.1)


@pytest.mark.parametrize(
    ("width", "transforms"),
    [
        (40_000, [{"Rotate": {"p": 1}}]),
        (40_000, [{"GridDistortion": {"p": 1}}]),
        (80, [{"Resize": {"height": 8, "width": 40_000}}, {"Perspective": {"p": 1}}]),
    ],
)
def test_an_image_too_large_to_warp_is_refused_with_its_size(width, transforms):
    with pytest.raises(augforge.UserError, match="over 32,766 px a side, and this one is 40,000×8 px"):
        apply(step(*transforms), np.zeros((8, width, 3), np.uint8))
