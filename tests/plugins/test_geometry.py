"""Paint objects on a non-square image, and find them again in the output's pixels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from augforge.boxes import Boxes
from helpers import apply, extent

STRAIGHT = {
    "albumentations": [
        {"HorizontalFlip": {}},
        {"VerticalFlip": {}},
        {"Transpose": {}},
        {"RandomRotate90": {}},
        {"D4": {}},
        {"RandomCrop": {"height": 50, "width": 70}},
        {"RandomCrop": {"height": 150, "width": 70, "pad_if_needed": True, "pad_position": "random"}},
        {"CenterCrop": {"height": 51, "width": 70}},
        {"Crop": {"x_min": 9, "y_min": 4, "x_max": 88, "y_max": 55}},
        {"RandomCropFromBorders": {}},
        {"BBoxSafeRandomCrop": {}},
        {"AtLeastOneBBoxRandomCrop": {"height": 50, "width": 70}},
        {"RandomSizedBBoxSafeCrop": {"height": 60, "width": 70}},
        {"RandomResizedCrop": {"size": [70, 90], "scale": [0.4, 1]}},
        {"RandomSizedCrop": {"min_max_height": [50, 60], "size": [70, 90]}},
        {"CropAndPad": {"px": [-12, 15]}},
        {"CropAndPad": {"percent": [-0.1, 0.2], "keep_size": False}},
        {"Pad": {"padding": [3, 9, 14, 0]}},
        {"PadIfNeeded": {"min_height": 170, "min_width": 190, "position": "random"}},
        {"Resize": {"height": 131, "width": 77}},
        {"RandomScale": {"scale_limit": 0.5}},
        {"LongestMaxSize": {"max_size": 83}},
        {"SmallestMaxSize": {"max_size": 131}},
        {"Affine": {"translate_percent": [-0.3, 0.3], "scale": [0.7, 1.5]}},
        {"Affine": {"translate_px": [-20, 20], "scale": [0.7, 1.5], "fit_output": True}},
        {"ShiftScaleRotate": {"rotate_limit": 0, "shift_limit": 0.2}},
    ],
    "kornia": [
        {"RandomHorizontalFlip": {}},
        {"RandomVerticalFlip": {}},
        {"RandomRotation90": {"times": [2, 2]}},
        {"RandomCrop": {"size": [50, 70]}},
        {"RandomCrop": {"size": [50, 70], "padding": [9, 4], "cropping_mode": "resample"}},
        {"RandomCrop": {"size": [150, 70], "pad_if_needed": True}},
        {"CenterCrop": {"size": [51, 70]}},
        {"RandomResizedCrop": {"size": [70, 90], "scale": [0.4, 1]}},
        {"PadTo": {"size": [170, 190]}},
        {"Resize": {"size": [131, 77]}},
        {"LongestMaxSize": {"max_size": 83}},
        {"SmallestMaxSize": {"max_size": 131}},
        {"RandomTranslate": {"translate_x": [-0.3, 0.3], "translate_y": [-0.3, 0.3]}},
        {"RandomAffine": {"degrees": 0, "translate": [0.3, 0.3], "scale": [0.7, 1.5]}},
    ],
}
ROTATED = {
    "albumentations": [
        {"Rotate": {"limit": 180}},
        {"Rotate": {"limit": 20, "crop_border": True}},
        {"SafeRotate": {"limit": 180}},
        {"Affine": {"rotate": [-180, 180], "shear": [-15, 15], "scale": [0.8, 1.2]}},
        {"Affine": {"rotate": [-180, 180], "fit_output": True}},
        {"ShiftScaleRotate": {"rotate_limit": 180}},
        {"Perspective": {}},
        {"Perspective": {"keep_size": False, "fit_output": True}},
    ],
    "kornia": [
        {"RandomRotation": {"degrees": 180}},
        {"RandomAffine": {"degrees": 180, "shear": 15, "scale": [0.8, 1.2]}},
        {"RandomShear": {"shear": [-20, 20]}},
        {"RandomPerspective": {"distortion_scale": 0.3}},
    ],
}
WARPED = {
    "albumentations": [
        {"ElasticTransform": {"alpha": 80, "sigma": 10}},
        {"GridDistortion": {}},
        {"OpticalDistortion": {"distort_limit": 0.3}},
        {"ThinPlateSpline": {"scale_range": [0.05, 0.15]}},
        {"GridElasticDeform": {"num_grid_xy": [4, 4], "magnitude": 4}},
        {"PiecewiseAffine": {}},
    ],
    "kornia": [{"RandomElasticTransform": {"alpha": [0.3, 0.3]}}, {"RandomThinPlateSpline": {"scale": 0.1}}],
}


def cases(table):
    return pytest.mark.parametrize(
        ("plugin", "transform"),
        [pytest.param(plugin, each, id=f"{plugin}-{next(iter(each))}") for plugin in table for each in table[plugin]],
    )


@st.composite
def scenes(draw):
    """The image's size, and one box for each colour channel."""
    width, height = draw(st.integers(110, 150)), draw(st.integers(64, 100))

    def span(side):
        start = draw(st.integers(0, side - 24))
        return start, start + draw(st.integers(24, min(48, side - start)))

    spans = [(span(width), span(height)) for _ in range(3)]
    return width, height, [[x1, y1, x2, y2] for (x1, x2), (y1, y2) in spans]


def painted(scene, ellipse=False):
    width, height, boxes = scene
    y, x = (np.indices((height * 4, width * 4)) + 0.5) / 4
    channels = []
    for x1, y1, x2, y2 in boxes:
        across, down = (2 * x - x1 - x2) / (x2 - x1), (2 * y - y1 - y2) / (y2 - y1)
        inside = np.hypot(across, down) < 1 if ellipse else np.maximum(abs(across), abs(down)) < 1
        channels.append(inside.reshape(height, 4, width, 4).mean(axis=(1, 3)))
    return (np.dstack(channels) * 255).round().astype(np.uint8), Boxes(boxes, [0, 1, 2])


def always(transform):
    ((name, arguments),) = transform.items()
    return {name: arguments if name == "PadTo" else {**arguments, "p": 1}}


def assert_boxes_hold_their_objects(result, tolerance, least_visible=0.0):
    for label in range(3):
        shows, boxes = result.image[..., label] > 127, result.boxes[result.boxes.labels == label]
        if not boxes:
            assert not shows.any() or np.diff(np.reshape(extent(shows), (2, 2)), axis=0).min() <= tolerance
        elif boxes.sizes.min() > 2 and boxes.visible[0] >= least_visible:
            np.testing.assert_allclose(boxes.xyxy[0], extent(shows), rtol=0, atol=tolerance + 1e-6)


@cases(STRAIGHT)
@given(scenes(), st.integers(0, 10**6))
def test_every_edge_is_within_a_pixel_of_its_rectangle(plugin, transform, scene, seed):
    (result,) = apply({plugin: {"transforms": [always(transform)]}}, *painted(scene), seeds=[seed])
    assert_boxes_hold_their_objects(result, 1)


@cases(ROTATED)
@given(scenes(), st.integers(0, 10**6))
def test_after_a_rotation_the_box_holds_the_ellipse_as_closely(plugin, transform, scene, seed):
    (result,) = apply({plugin: {"transforms": [always(transform)]}}, *painted(scene, ellipse=True), seeds=[seed])
    for label, box, visible in zip(result.boxes.labels, result.boxes.xyxy, result.boxes.visible, strict=True):
        if visible >= 0.2:  # the policy drops the rest
            # Where the border cuts an ellipse, it ends in a sharp tip that covers less than half a pixel.
            error = np.abs(box - extent(result.image[..., label] > 127)).max()
            assert error <= (1 if visible > 0.999 else 2)
    for label in {0, 1, 2} - set(result.boxes.labels):
        assert (result.image[..., label] > 127).sum() < 10


@cases(WARPED)
@pytest.mark.parametrize("seed", range(4))
def test_boxes_follow_free_form_warps(plugin, transform, seed):
    scene = 140, 90, [[10, 8, 50, 40], [60, 30, 100, 70], [96, 50, 130, 82]]
    (result,) = apply({plugin: {"transforms": [always(transform)]}}, *painted(scene), seeds=[seed])
    assert len(result.boxes) == 3
    assert_boxes_hold_their_objects(result, 2)


@pytest.mark.parametrize("plugin", STRAIGHT)
@given(scenes(), st.integers(0, 10**6))
def test_a_pad_after_a_crop_does_not_uncover_what_was_cut(plugin, scene, seed):
    chain = {
        "albumentations": [{"RandomCrop": {"height": 50, "width": 70}}, {"Pad": {"padding": 30}}, {"Transpose": {}}],
        "kornia": [{"RandomCrop": {"size": [50, 70]}}, {"PadTo": {"size": [99, 140]}}, {"RandomHorizontalFlip": {}}],
    }
    (result,) = apply({plugin: {"transforms": list(map(always, chain[plugin]))}}, *painted(scene), seeds=[seed])
    assert_boxes_hold_their_objects(result, 1)


@pytest.mark.parametrize(
    "step",
    [
        {"albumentations": {"transforms": [{"Erasing": {"scale": [0.3, 0.6], "p": 1}}]}},
        {"albumentations": {"transforms": [{"CoarseDropout": {"hole_height_range": [60, 60], "p": 1}}]}},
        {"kornia": {"transforms": [{"RandomErasing": {"scale": [0.3, 0.6], "p": 1}}]}},
    ],
)
@given(scenes(), st.integers(0, 10**6))
def test_a_box_shrinks_to_what_a_hole_leaves(step, scene, seed):
    (result,) = apply(step, *painted(scene), seeds=[seed])
    assert_boxes_hold_their_objects(result, 1)


def centroid_errors(plugin, transform):
    """For each seed and object, the (x, y) distance from its pixels' centroid to its box's centre."""
    scene = 203, 150, [[40, 35, 81, 70], [121, 42, 160, 83], [87, 78, 130, 115]]
    errors = []
    for result in apply({plugin: {"transforms": [always(transform)]}}, *painted(scene), seeds=range(6)):
        rows, columns = np.indices(result.image.shape[:2]) + 0.5
        for label, box in zip(result.boxes.labels, result.boxes.xyxy, strict=True):
            centroid = [np.average(axis, weights=result.image[..., label]) for axis in (columns, rows)]
            errors.append(centroid - (box[:2] + box[2:]) / 2)
    return np.array(errors)


BLURS = {
    "albumentations": [
        {"MotionBlur": {"blur_limit": [15, 31]}},
        {"MotionBlur": {"blur_limit": [15, 31], "allow_shifted": True}},
        {"MotionBlur": {"blur_limit": [15, 31], "direction_range": [0.5, 1]}},
        {"Downscale": {}},
        {"Downscale": {"scale_range": [0.1, 0.5]}},
        {"AdvancedBlur": {"blur_limit": [21, 21], "sigma_x_limit": [5, 8], "sigma_y_limit": [5, 8]}},
        {"Defocus": {}},
        {"GaussianBlur": {}},
        {"Blur": {}},
    ],
    "kornia": [
        {"RandomMotionBlur": {"kernel_size": 21, "angle": 180, "direction": 1.0}},
        {"RandomMotionBlur": {"kernel_size": [9, 25], "angle": 180, "direction": [-1.0, -0.5], "resample": "bilinear"}},
        {"RandomGaussianBlur": {"kernel_size": 9, "sigma": [1, 3]}},
    ],
}


@cases(BLURS)
def test_a_blurred_object_stays_centred_in_its_box(plugin, transform):
    assert np.abs(centroid_errors(plugin, transform)).max() < 0.4


@pytest.mark.parametrize(
    "transform",
    [
        {"GlassBlur": {}},
        {"GlassBlur": {"iterations": 8}},
        {"GlassBlur": {"max_delta": 10}},
        {"GlassBlur": {"iterations": 3, "mode": "exact"}},
        {"Downscale": {"scale_range": [0.1, 0.3], "interpolation_pair": {"downscale": 0, "upscale": 0}}},
    ],
)
def test_scattered_or_subsampled_pixels_do_not_drift_from_their_boxes(transform):
    assert np.abs(centroid_errors("albumentations", transform).mean(axis=0)).max() < 1


@cases({plugin: STRAIGHT[plugin] + ROTATED[plugin] + WARPED[plugin] + BLURS[plugin] for plugin in STRAIGHT})
def test_scores_and_crowd_flags_stay_with_their_boxes(plugin, transform):
    image, boxes = painted((140, 90, [[0, 0, 12, 10], [50, 30, 90, 70], [96, 50, 130, 82]]))
    boxes = boxes.replace(scores=[0.2, 0.5, 0.9], crowd=[False, False, True])
    (result,) = apply({plugin: {"transforms": [always(transform)]}}, image, boxes)
    assert len(result.boxes)
    assert result.boxes.scores.tolist() == boxes.scores[result.boxes.labels].tolist()
    assert result.boxes.crowd.tolist() == boxes.crowd[result.boxes.labels].tolist()
