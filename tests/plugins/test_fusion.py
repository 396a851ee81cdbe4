"""Neighbouring transforms that take one pass, against the library applying each in turn."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import augforge
from augforge.boxes import Boxes
from augforge.plugin import DeferredTransform, Draw, Sample
from augforge_albumentations import pending
from augforge_albumentations.step import Albumentations
from helpers import pixels, recipe, rows, yolo
from transforms import ROTATED, STRAIGHT, always

WIDTH, HEIGHT = 140, 100
NEEDS_A_SIZE = ("RandomCrop", "CenterCrop", "Crop", "AtLeastOneBBoxRandomCrop", "RandomSizedCrop")
MOVES = [
    *STRAIGHT["albumentations"],
    *ROTATED["albumentations"],
    {"Affine": {"translate_percent": [-0.4, 0.4], "fill": [250, 0, 120]}},
    {"Rotate": {"limit": 40, "fill": 255}},
    {"Rotate": {"limit": 40, "interpolation": cv2.INTER_CUBIC}},
    {"Affine": {"scale": 1, "fit_output": True}},
    {"Pad": {"padding": 9, "fill": 255}},
]
ANY_SIZE = [each for each in MOVES if next(iter(each)) not in NEEDS_A_SIZE]
COLOURS = [
    {"HueSaturationValue": {}},
    {"HueSaturationValue": {"hue_shift_limit": 0, "sat_shift_limit": 0, "val_shift_limit": 0}},
    {"HueSaturationValue": {"hue_shift_limit": 0, "sat_shift_limit": 255, "val_shift_limit": 255}},
    {"ColorJitter": {}},
    {"ColorJitter": {"brightness": 0, "contrast": 0, "saturation": 0, "hue": 0}},
    {"RandomBrightnessContrast": {}},
    {"RandomBrightnessContrast": {"brightness_by_max": False}},
    {"RandomBrightnessContrast": {"ensure_safe_range": True}},
    {"RandomGamma": {}},
    {"RGBShift": {}},
    {"AdditiveNoise": {}},
    {"MultiplicativeNoise": {}},
    {"MultiplicativeNoise": {"per_channel": True}},
    {"MultiplicativeNoise": {"elementwise": True}},
    {"RandomToneCurve": {}},
    {"RandomToneCurve": {"per_channel": True}},
    {"Solarize": {}},
    {"Posterize": {}},
    {"Posterize": {"num_bits": [[3, 4], [5, 5], [2, 6]]}},
    {"InvertImg": {}},
    {"PlanckianJitter": {}},
    {"Equalize": {}},
    {"PixelDropout": {}},
    *({kind.__name__: {}} for kind in pending.FILTERS),
    {"HorizontalFlip": {}},
    {"RandomRotate90": {}},
    {"RandomCropFromBorders": {}},
    {"SelectiveChannelTransform": {"channels": [0], "transforms": [{"InvertImg": {"p": 1}}]}},
]
SEEDS = st.integers(0, 10**6)


def both(transforms, sample, seed=0):
    """The fused output and the library's. They draw the same, and leave their input alone."""
    given_pixels, results, draws = sample.image.copy(), [], [Draw(seed), Draw(seed)]
    for fused, draw in zip((True, False), draws, strict=True):
        step = Albumentations(Albumentations.Options(transforms=list(map(always, transforms))))
        for leaf in step.tree.leaves:
            leaf.can_wait &= fused
        results.append(step.apply(sample, draw))
        assert np.array_equal(sample.image, given_pixels)
    assert draws[0].drawn == draws[1].drawn
    return results


def gradients():
    """Red says where a pixel was along x, and green along y. Blue tells the image from any fill."""
    rows, columns = np.indices((HEIGHT, WIDTH))
    image = np.dstack([30 + columns * 1.5, 30 + rows * 2, np.full_like(rows, 60)]).round().astype(np.uint8)
    return Sample(image, Boxes([[4, 6, 50, 40], [70, 40, 130, 96]], [0, 1]))


def assert_agree(fused, plain):
    assert fused.image.shape == plain.image.shape
    assert all(np.array_equal(column, plain.boxes.column(name)) for name, column in fused.boxes.columns().items())
    # Each pixel lies within the values of its neighbours in the other image, which allows for a softer border.
    near = np.ones((5, 5), np.uint8)
    for one, other in ((fused.image, plain.image), (plain.image, fused.image)):
        beyond = np.maximum(cv2.erode(other, near).astype(int) - one, one - cv2.dilate(other, near).astype(int))
        differs = (beyond.max(axis=2) > 8).astype(np.uint8)
        assert not cv2.erode(differs, near[:2, :2], borderValue=0).any()  # a sliver of fill may come or go
    inside = cv2.erode((plain.image[..., 2] == 60).astype(np.uint8), near).astype(bool)
    if inside.sum() > 100:  # a shift of half a pixel would show here
        assert np.abs((fused.image.astype(int) - plain.image)[inside].mean(axis=0)).max() < 0.5


@pytest.mark.parametrize("move", MOVES, ids=lambda move: next(iter(move)))
@pytest.mark.parametrize("seed", range(8))
def test_each_move_before_a_warp_puts_the_pixels_where_the_library_does(move, seed):
    assert_agree(*both([move, {"Affine": {"rotate": [-30, 30], "scale": [0.8, 1.1]}}], gradients(), seed))


@settings(max_examples=200)
@given(st.sampled_from(MOVES), st.lists(st.sampled_from(ANY_SIZE), max_size=3), SEEDS)
def test_any_chain_of_moves_agrees_up_to_resampling(first, others, seed):
    assert_agree(*both([first, *others], gradients(), seed))


@settings(max_examples=200)
@given(st.lists(st.sampled_from(COLOURS), min_size=1, max_size=4), SEEDS)
def test_any_chain_of_colour_changes_flips_and_crops_agrees_exactly(transforms, seed):
    image = np.random.default_rng(seed).integers(0, 256, (40, 50, 3), np.uint8)
    image[:4] = image[:4, :, :1]
    fused, plain = both(transforms, Sample(image), seed)
    assert np.array_equal(fused.image, plain.image)


def test_an_image_of_several_strips_is_recoloured_whole():
    fused, plain = both(
        [{"HueSaturationValue": {}}, {"RGBShift": {}}, {"RandomGamma": {}}], Sample(pixels(0, 701, 650))
    )
    assert np.array_equal(fused.image, plain.image)


def test_what_one_warp_pushes_out_of_the_frame_the_next_does_not_bring_back():
    there, back = ({"Affine": {"translate_px": {"x": [shift, shift], "y": [0, 0]}}} for shift in (-60, 60))
    fused, plain = both([there, back], gradients())
    assert np.array_equal(fused.image, plain.image)
    assert not fused.image[:, :60].any()
    assert fused.boxes.labels.tolist() == [1]


def test_an_enlarged_image_gets_no_dark_rim():
    white = Sample(np.full((20, 20, 3), 255, np.uint8))
    enlarge = {"Resize": {"height": 80, "width": 80}}
    for then in ({"RandomScale": {}}, {"Affine": {"translate_px": {"x": [9, 9], "y": [0, 0]}}}):
        fused, plain = both([enlarge, then], white)
        assert np.array_equal(fused.image, plain.image)


def detail(sample):
    return cv2.Laplacian(sample.image[30:70, 50:90], cv2.CV_32F).std()


def test_two_warps_resample_once_and_so_keep_more_detail():
    noise = Sample(np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8))
    fused, plain = both([{"Rotate": {"limit": [10, 10]}}, {"Affine": {"scale": [1.05, 1.05]}}], noise)
    assert detail(fused) > 1.3 * detail(plain)


@pytest.mark.parametrize(
    "first",
    [
        {"Resize": {"height": 25, "width": 35}},
        {"Resize": {"height": 90, "width": 120, "interpolation": cv2.INTER_NEAREST}},
        {"Resize": {"height": 90, "width": 120, "area_for_downscale": "image"}},
        {"Rotate": {"border_mode": cv2.BORDER_REFLECT}},
    ],
)
def test_a_resampling_that_was_chosen_for_its_look_is_kept(first):
    fused, plain = both([first, {"Resize": {"height": HEIGHT, "width": WIDTH}}], Sample(pixels(0, WIDTH, HEIGHT)))
    assert np.array_equal(fused.image, plain.image)


FAR = {"albumentations": {"transforms": [{"Affine": {"translate_percent": [-0.9, 0.9], "p": 1}}, {"Blur": {"p": 1}}]}}


def test_a_draw_that_the_box_policy_refuses_makes_no_pixels_and_changes_no_row(monkeypatch):
    yolo(train=3)
    warps, moved = [], pending.moved
    monkeypatch.setattr(pending, "moved", lambda image, moves: warps.append(moves) or moved(image, moves))
    early = augforge.run(recipe(FAR, copies=5), out="early", workers=1)
    assert early.manifest["branches"]["made"]["redrawn"] > 5
    assert len(warps) == len(rows(early))
    nothing = {"albumentations": {"transforms": [{"NoOp": {"p": 0}}]}}
    late = augforge.run(recipe(FAR, nothing, copies=5), out="late", workers=1)
    assert early.manifest["branches"] == late.manifest["branches"]
    assert [row | {"trace": ""} for row in rows(early)] == [row | {"trace": ""} for row in rows(late)]


def test_a_deferred_step_that_breaks_its_promise_is_named():
    class Halve(DeferredTransform):
        def defer(self, sample, draw):
            return sample, lambda: sample.image[::2]

    yolo(train=2)
    with pytest.raises(augforge.AugforgeError, match=r"failed on images/train/0\.jpg.*the image that it promised"):
        augforge.run(recipe("halve"), plugins=[Halve], workers=1)
