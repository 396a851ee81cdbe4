import inspect

import numpy as np
import pytest
import torch

import augforge
from augforge.boxes import Boxes
from augforge.images import decode
from augforge_kornia.catalogue import TRANSFORMS
from helpers import BOX, FLIP, apply, cli, photo, pixels, recipe, recipe_error, recipe_file, rows, write, yolo

REQUIRED = {
    "size": [32, 48],
    "max_size": 48,
    "degrees": 30,
    "times": [2, 2],
    "shear": [-10, 10],
    "kernel_size": 3,
    "sigma": [0.5, 2],
    "angle": 30,
    "direction": 0.5,
    "center_x": [-0.2, 0.2],
    "center_y": [-0.2, 0.2],
    "gamma": [0.9, 1.1],
}
OPTIONAL = {"ColorJiggle": dict.fromkeys(("brightness", "contrast", "saturation", "hue"), 0.3)}
OPTIONAL["ColorJitter"] = OPTIONAL["ColorJiggle"]
GPU = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None


def step(*transforms):
    return {"kornia": {"transforms": list(transforms)}}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_no_transform_depends_on_its_batch_or_on_the_global_generator(name):
    parameters = inspect.signature(TRANSFORMS[name]).parameters
    arguments = {key: REQUIRED[key] for key, each in parameters.items() if each.default is each.empty}
    arguments |= OPTIONAL.get(name, {}) | ({"p": 0.9} if "p" in parameters else {})
    given, state = (step({name: arguments}), pixels(0, 64, 48), Boxes([BOX], [1])), torch.get_rng_state()
    together = apply(*given, seeds=range(5))
    assert torch.equal(torch.get_rng_state(), state)
    for seed, batched in enumerate(together):
        (alone,) = apply(*given, seeds=[seed])
        assert np.abs(alone.image.astype(int) - batched.image).mean() < 0.02
        np.testing.assert_allclose(alone.boxes.xyxy, batched.boxes.xyxy, atol=0.01)


def test_mixed_sizes_and_plugins_work_in_one_branch():
    yolo(train=3)
    write({"images/train/1.jpg": photo(1, 40, 120)})
    run = augforge.run(recipe(FLIP, step({"RandomVerticalFlip": {"p": 1}}), FLIP, step({"PadTo": {"size": [130, 90]}})))
    assert [row["objects"]["bbox"] for row in rows(run)] == [[[10, 10, 20, 20]], [[5, 30, 10, 60]], [[10, 10, 20, 20]]]


def test_a_box_that_leaves_the_image_is_gone():
    boxes = Boxes([[0, 0, 10, 10], [35, 15, 45, 25]], [0, 1])
    (result,) = apply(step({"CenterCrop": {"size": 20}}), pixels(), boxes)
    assert (result.boxes.xyxy.round(3).tolist(), result.boxes.labels.tolist()) == ([[5, 5, 15, 15]], [1])


@pytest.mark.parametrize(
    ("transform", "cause"),
    [
        ("RandomGaussianBlr", 'Did you mean "RandomGaussianBlur"?'),
        ({"RandomAffine": {"degree": 5}}, 'no argument "degree"'),
        ({"RandomAffine": {"degrees": 5, "padding_mode": "reflection"}}, "copies of objects"),
        ({"RandomHorizontalFlip": {"same_on_batch": True}}, "depend on the batch size"),
        ("RandomMosaic", "cannot carry boxes"),
    ],
)
def test_a_wrong_or_unsafe_transform_is_refused_before_any_work(transform, cause):
    assert cause in recipe_error(recipe(step(transform)))


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        ({"CenterCrop": {"size": [50, 60]}}, "the crop of 60×50 px does not fit in an image of 80×40 px"),
        ({"RandomCrop": {"size": [50, 60]}}, r"image of 80×40 px: .*\(50, 60\)"),
        ({"RandomRain": {"drop_height": [200, 250], "p": 1}}, "image of 80×40 px: Height of drop"),
    ],
)
def test_a_transform_too_large_for_the_image_is_refused_with_the_sizes(transform, message):
    with pytest.raises(augforge.UserError, match=message):
        apply(step(transform), pixels())


def test_a_device_that_is_not_there_is_named():
    yolo()
    name = recipe_file(recipe(step("RandomHorizontalFlip")))
    assert '"cuda:99" is not available' in cli("run", name, "--device", "cuda:99", status=2).stderr


@pytest.mark.skipif(not GPU, reason="needs a GPU")
def test_a_gpu_makes_the_same_choices_as_the_cpu():
    yolo()
    content = recipe(step({"RandomAffine": {"degrees": 30}}, {"ColorJiggle": OPTIONAL["ColorJiggle"]}), copies=3)
    cpu, gpu = (rows(augforge.run(content, out=device, device=device, workers=1)) for device in ("cpu", GPU))
    for first, second in zip(cpu, gpu, strict=True):
        assert first["trace"] == second["trace"]
        np.testing.assert_allclose(first["objects"]["bbox"], second["objects"]["bbox"], atol=0.01)
        assert np.abs(decode(first["image"]["bytes"]).astype(int) - decode(second["image"]["bytes"])).mean() < 1
