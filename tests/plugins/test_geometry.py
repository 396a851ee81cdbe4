"""Paint objects on a non-square image, and find them again in the output's pixels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from augforge.boxes import Boxes
from helpers import apply, extent
from transforms import ROTATED, STRAIGHT, WARPED, always, cases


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
        {"Morphological": {"scale": [4, 6]}},
        {"Morphological": {"scale": [2, 3], "operation": "erosion"}},
    ],
    "kornia": [
        {"RandomMotionBlur": {"kernel_size": 21, "angle": 180, "direction": 1.0}},
        {"RandomMotionBlur": {"kernel_size": [9, 25], "angle": 180, "direction": [-1.0, -0.5], "resample": "bilinear"}},
        {"RandomGaussianBlur": {"kernel_size": 9, "sigma": [1, 3]}},
        {"RandomBoxBlur": {"kernel_size": [4, 3]}},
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
