"""Paint polygons, oriented boxes and keypoints, and find them again in the output's pixels."""

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from augforge.plugin import Boxes, Skeleton, mask_of, polygon_of
from helpers import apply, extent
from transforms import ROTATED, STRAIGHT, WARPED, always, cases

WIDTH, HEIGHT = 150, 104
SKELETON = Skeleton(("nose", "left", "right"), (0, 2, 1))
MORE = {
    "albumentations": [{"SquareSymmetry": {}}, {"Affine": {"scale": {"x": [-1.1, -0.9], "y": [1, 1]}}}],
    "kornia": [{"RandomFisheye": {"center_x": [-0.1, 0.1], "center_y": [-0.1, 0.1], "gamma": [1.5, 2]}}],
}
EVERY = {each: STRAIGHT[each] + ROTATED[each] + WARPED[each] + MORE[each] for each in STRAIGHT}
# PiecewiseAffine folds the picture, so that one dot can show twice or be smeared, and then has no middle.
UNFOLDED = {plugin: [each for each in EVERY[plugin] if "PiecewiseAffine" not in each] for plugin in EVERY}
HOLES = [
    {"albumentations": {"transforms": [{"Erasing": {"scale": [0.1, 0.3], "p": 1}}]}},
    {"albumentations": {"transforms": [{"GridDropout": {"ratio": 0.4, "p": 1}}]}},
    {"kornia": {"transforms": [{"RandomErasing": {"scale": [0.1, 0.3], "p": 1}}]}},
]
HALF = np.array([38, 21])  # of the rectangle's sides
SEEDS = st.integers(0, 10**6)
FEW = settings(max_examples=6, phases=[Phase.generate])  # a seed cannot be shrunk


def star(rng, centre, radius):
    angles = np.linspace(0, 2 * np.pi, 9, endpoint=False) + rng.uniform(0, 7)
    return centre + rng.uniform(0.7, 1, (9, 1)) * radius * np.column_stack([np.cos(angles), np.sin(angles)])


def scene(seed):
    """A polygon with a hole, one of two parts and a rotated rectangle, each in a colour channel."""
    rng = np.random.default_rng(seed)
    first, second = rng.uniform(45, (WIDTH - 45, HEIGHT - 45), (2, 2))
    holed = shapely.Polygon(star(rng, first, 44), [star(rng, first, 9)])
    parts = shapely.MultiPolygon([shapely.Polygon(star(rng, (x, rng.uniform(36, 68)), 35)) for x in (38, 112)])
    rectangle = shapely.affinity.rotate(shapely.box(*second - HALF, *second + HALF), rng.uniform(0, 360))
    polygons = [holed, parts, rectangle]
    y, x = (np.indices((HEIGHT * 3, WIDTH * 3)) + 0.5) / 3
    fine = np.dstack([shapely.contains_xy(each, x, y) for each in polygons]).astype(np.float32)
    image = (255 * cv2.resize(fine, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)).round().astype(np.uint8)
    return image, Boxes(shapely.bounds(polygons), [0, 1, 2], polygons=polygons, oriented=[False, False, True])


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def assert_shapes_hold_their_pixels(result):
    assert result.boxes.polygons is not None
    for own in result.boxes:
        shows, polygon = result.image[..., own.labels[0]] > 127, own.polygons[0]
        mask = mask_of(polygon, result.width, result.height)
        if own.oriented[0]:
            sides = np.diff(shapely.get_coordinates(polygon), axis=0)
            assert len(sides) == 4 and abs(sides[0] @ sides[1]) < 1e-3 * np.prod(np.hypot(*sides[:2].T))
        if shows.sum() < 40 * 40:
            continue
        if own.oriented[0]:
            # A shear or a cut leaves no rectangle, so it is compared with the tightest one in its direction.
            axes = sides[:2] / np.linalg.norm(sides[:2], axis=1, keepdims=True)
            along = (np.dstack(np.indices(shows.shape)[::-1]) + 0.5) @ axes.T
            shows = ((along >= along[shows].min(axis=0)) & (along <= along[shows].max(axis=0))).all(axis=2)
        else:
            assert own.xyxy[0].tolist() == list(polygon.bounds)
        assert iou(mask, shows) >= 0.95
    for label in {0, 1, 2} - set(result.boxes.labels):
        assert (result.image[..., label] > 127).sum() < 10


@cases(EVERY)
@FEW
@given(SEEDS)
def test_polygons_and_oriented_boxes_are_recovered_from_the_pixels(plugin, transform, seed):
    (result,) = apply({plugin: {"transforms": [always(transform)]}}, *scene(seed), seeds=[seed])
    assert_shapes_hold_their_pixels(result)


@pytest.mark.parametrize("plugin", ["albumentations", "kornia"])
@FEW
@given(SEEDS)
def test_a_rotated_oriented_box_is_its_own_pixels(plugin, seed):
    (result,) = apply({plugin: {"transforms": [always(ROTATED[plugin][0])]}}, *scene(seed), seeds=[seed])
    assert iou(mask_of(result.boxes.polygons[-1], WIDTH, HEIGHT), result.image[..., 2] > 127) >= 0.95


@pytest.mark.parametrize("step", HOLES)
@FEW
@given(SEEDS)
def test_a_covered_polygon_keeps_what_shows(step, seed):
    (result,) = apply(step, *scene(seed), seeds=[seed])
    assert_shapes_hold_their_pixels(result)


def posed(seed):
    """Three keypoints, each a soft dot in a colour channel of its own."""
    rng = np.random.default_rng(seed)
    points = np.array([[75, 34], [52, 66], [98, 66]]) + rng.uniform(-9, 9, (3, 2))
    y, x = np.indices((HEIGHT, WIDTH)) + 0.5
    image = np.dstack([255 * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 8) for a, b in points]).round().astype(np.uint8)
    keypoints = [np.column_stack([points, [2, 2, 2]])]
    return image, Boxes([[40, 22, 110, 78]], [0], keypoints=keypoints, skeleton=SKELETON)


@cases(UNFOLDED)
@FEW
@given(SEEDS)
def test_keypoints_are_within_a_pixel_and_a_mirror_swaps_left_and_right(plugin, transform, seed):
    (result,) = apply({plugin: {"transforms": [always(transform)]}}, *posed(seed), seeds=[seed])
    if not result.boxes:
        return
    keypoints, box = result.boxes.keypoints[0], result.boxes.xyxy[0]
    shown = keypoints[keypoints[:, 2] == 2, :2]
    assert (shown >= box[:2]).all() and (shown <= box[2:]).all()
    assert not keypoints[keypoints[:, 2] != 2].any()
    grid, found = np.dstack(np.indices(result.image.shape[:2])[::-1]) + 0.5, {}
    for channel, dot in enumerate(np.moveaxis(result.image, 2, 0).astype(float)):
        # A dot that a border has cut has lost its middle.
        if dot.max() > 150 and np.ptp(np.reshape(extent(dot > 20), (2, 2)), axis=0).min() > 2:
            centre = np.average(grid[dot > 20], axis=0, weights=dot[dot > 20] ** 3)
            distances = np.where(keypoints[:, 2] == 2, np.linalg.norm(keypoints[:, :2] - centre, axis=1), np.inf)
            at_border = min(*centre, *(result.width, result.height) - centre) < 3
            assert distances.min() <= 1 or at_border
            found[channel] = centre, int(distances.argmin())
    if len(found) == len(shown) == 3:
        centres, names = zip(*found.values(), strict=True)
        is_mirrored = np.linalg.det(np.array(centres[1:]) - centres[0]) > 0
        assert names == ((0, 2, 1) if is_mirrored else (0, 1, 2))


@cases(WARPED)
@FEW
@given(SEEDS)
def test_after_a_free_form_warp_a_keypoint_is_on_the_pixels_that_it_marked(plugin, transform, seed):
    boxes, (y, x) = posed(seed)[1], np.indices((HEIGHT, WIDTH)) + 0.5
    ramps = (np.dstack([x - 25, y, 0 * x]) * 2.5).round().clip(0, 255).astype(np.uint8)
    (result,) = apply({plugin: {"transforms": [always(transform)]}}, ramps, boxes, seeds=[seed])
    for before, (x, y, flag) in zip(boxes.keypoints[0], result.boxes.keypoints[0], strict=True):
        colour = cv2.getRectSubPix(result.image, (1, 1), (x - 0.5, y - 0.5), patchType=cv2.CV_32F)[0, 0]
        assert flag == 2 and np.linalg.norm(colour[:2] / 2.5 + (25, 0) - before[:2]) <= 1


@pytest.mark.parametrize("step", HOLES)
@FEW
@given(SEEDS)
def test_a_covered_keypoint_is_marked_as_occluded(step, seed):
    image, boxes = posed(seed)
    (result,) = apply(step, np.full_like(image, 255), boxes, seeds=[seed])
    for (x, y, _), after in zip(boxes.keypoints[0], result.boxes.keypoints[0], strict=True):
        assert after.tolist() == [x, y, 2 if result.image[int(y), int(x)].all() else 1]


def test_a_remap_that_mirrors_swaps_keypoints_as_a_matrix_does():
    boxes, (y, x) = posed(0)[1], np.indices((HEIGHT, WIDTH)) + 0.5
    by_matrix = boxes.warped([[-1, 0, WIDTH - 1], [0, 1, 0], [0, 0, 1]], WIDTH, HEIGHT)
    np.testing.assert_allclose(boxes.remapped(WIDTH - x, y).keypoints, by_matrix.keypoints, atol=0.01)
    assert by_matrix.keypoints[0, 1, 0] == pytest.approx(WIDTH - boxes.keypoints[0, 2, 0], abs=0.01)


@given(SEEDS)
def test_a_pad_after_a_crop_uncovers_no_shape_and_a_second_clip_costs_nothing(seed):
    cut = scene(seed)[1].cropped(50, 30, 120, 90)
    again = cut.clipped(70, 60).warped([[1, 0, 30], [0, 1, 30], [0, 0, 1]], 200, 200)
    np.testing.assert_allclose(again.visible, cut.visible)
    assert (again.xyxy >= 29.99).all() and (again.xyxy <= np.add([100, 90, 100, 90], 0.01)).all()


@given(SEEDS)
def test_any_mask_is_traced_exactly(seed):
    mask = np.random.default_rng(seed).random((12, 17)) < 0.6
    assert (mask_of(polygon_of(mask, smooth=False), 17, 12) == mask).all()


def test_an_outline_that_crosses_itself_can_be_cut():
    bow_tie = shapely.Polygon([(0, 0), (40, 20), (40, 0), (0, 20)])
    cut = Boxes([bow_tie.bounds], [0], polygons=[bow_tie]).clipped(20, 20)
    assert (cut.polygons[0].area, cut.visible.tolist(), cut.xyxy.tolist()) == (200, [0.5], [[0, 0, 20, 20]])
