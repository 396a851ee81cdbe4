"""`water` against its closed form, and the labels that it leaves."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import augforge
from augforge.plugin import Boxes, Draw, Sample
from augforge.testing import conformance
from augforge.testing.scenes import painted
from augforge_water.options import WaterOptions
from augforge_water.step import Water
from helpers import cli, pixels, recipe, recipe_error, recipe_file, rows, saved, write, yolo

GENTLE = {"range": [0.3, 1], "lamp": 0, "shot_in": "air"}
TestWater = conformance("water", GENTLE)


class TestWaterLike(conformance("water", {"like": "footage"})):
    def test_boxes_follow_the_pixels(self):
        """The kit cannot trace an object through a step that exposes for the whole frame."""
        made = self.subject.fresh().apply(scene := painted(), Draw(0))
        assert made.boxes is scene.boxes
        assert cv2.phaseCorrelate(*(np.float32(each.image[..., 1]) for each in (scene, made)))[0] == pytest.approx(
            (0, 0), abs=0.2
        )


TYPES = ["I", "IA", "IB", "II", "III", 1, 3, 5, 7, 9]
LEFT_AFTER_A_METRE = np.array(
    [
        [0.85, 0.84, 0.83, 0.80, 0.75, 0.75, 0.71, 0.67, 0.62, 0.55],
        [0.961, 0.955, 0.95, 0.925, 0.885, 0.885, 0.82, 0.73, 0.61, 0.46],
        [0.982, 0.975, 0.968, 0.94, 0.89, 0.875, 0.80, 0.67, 0.50, 0.29],
    ]
).T
EFFECTS = ("sediment", "particles", "caustics", "surface", "lamp")
STILL = dict.fromkeys(("relief", "depth", "turbidity", "backscatter", "blur", *EFFECTS), 0) | {"shot_in": "air"}
PATCHES = np.uint8([[[255, 255, 255], [0, 0, 0], [200, 40, 30], [40, 180, 70], [50, 60, 210], [128, 128, 128]]])
WHITE = np.full((96, 96, 3), 255, np.uint8)


def to_linear(image):
    coded = np.asarray(image) / 255
    return np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)


def to_srgb(light):
    light = np.clip(light, 0, 1)
    return 255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def under(image, seed=0, **options):
    return Water(WaterOptions(**STILL | options)).apply(Sample(image), Draw(seed)).image


@pytest.mark.parametrize(("kind", "left"), list(zip(TYPES, LEFT_AFTER_A_METRE, strict=True)))
def test_one_metre_leaves_what_the_jerlov_table_says(kind, left):
    assert np.abs(under(PATCHES, type=kind, range=1) - to_srgb(to_linear(PATCHES) * left)).max() < 0.7


@given(st.integers(0, 9), st.floats(0, 12), st.floats(0, 10), st.floats(0, 1), st.floats(0, 1))
def test_colour_patches_follow_the_closed_form(kind, metres, depth, turbidity, backscatter):
    absorbed = -np.log(LEFT_AFTER_A_METRE[kind])
    direct, daylight = absorbed + turbidity, np.exp(-absorbed * depth)
    daylight /= daylight.max()
    veil = backscatter * daylight * direct.min() / direct
    expected = to_linear(PATCHES) * daylight * np.exp(-direct * metres) + veil * (1 - np.exp(-direct.mean() * metres))
    made = under(PATCHES, type=TYPES[kind], range=metres, depth=depth, turbidity=turbidity, backscatter=backscatter)
    assert np.abs(made - to_srgb(expected)).max() < 0.7


def test_range_varies_across_the_frame_by_the_stated_amount():
    for seed in range(5):
        metres = np.log(to_linear(under(WHITE, seed, type=9, range=2, relief=0.3)[..., 0])) / np.log(0.55)
        assert np.log(metres).std() == pytest.approx(0.3, abs=0.03)
        assert np.exp(np.log(metres).mean()) == pytest.approx(2, abs=0.05)


def test_forward_scatter_blurs_more_in_thicker_water():
    edge = np.zeros((300, 300, 3), np.uint8)
    edge[:, 150:] = 255

    def steepness(turbidity):
        row = to_linear(under(edge, type="I", range=1, turbidity=turbidity, blur=1)[0, :, 1])
        return np.diff(row).max() / np.ptp(row)

    assert steepness(0) == 1
    assert 0.7 > steepness(0.5) > 1.5 * steepness(1.5)


def test_each_effect_does_what_it_says():
    grey, murk = WHITE // 2, {"type": "II", "range": 2, "backscatter": 0.3}
    plain = under(grey, **murk).astype(int)
    silty, specked, rippled, sunny, dark = (under(grey, **murk, **{name: 1}).astype(int) for name in EFFECTS)
    assert (silty[..., 0] > silty[..., 2] + 10).all() and (plain[..., 0] < plain[..., 2]).all()
    assert (specked >= plain).all() and 0 < (specked > plain + 5).mean() < 0.2
    assert rippled[64:].std(axis=(0, 1)).min() > 2 and abs(rippled.mean() - plain.mean()) < 2
    assert sunny[:10].mean() > sunny[-10:].mean() + 10
    assert dark[0, 0].mean() < dark[55, 48].mean() / 2


@pytest.mark.parametrize("effect", ["bubbles", "captions"])
def test_bubbles_and_captions_stay_out_of_boxes(effect):
    step, boxes = Water(WaterOptions(**STILL, range=0, **{effect: 1})), Boxes([[0, 0, 40, 96]], [0])
    made = np.array([step.apply(Sample(WHITE // 2, boxes), Draw(seed)).image for seed in range(5)])
    assert (made[:, :, :40] == 127).all() and (made[:, :, 40:] != 127).any(axis=(1, 2, 3)).sum() >= 4


def test_a_frame_that_was_shot_under_water_is_not_attenuated_twice():
    rng = np.random.default_rng(0)
    surfaces = rng.choice([0, 90, 170, 255], (12, 12, 1)) * rng.uniform(0.85, 1, (12, 12, 3))
    scene = np.uint8(np.kron(surfaces, np.ones((8, 8, 1))))
    water = {"type": "III", "range": 3, "depth": 3, "backscatter": 0.35}
    once = under(scene, **water)

    def red_left(image):
        spread = to_linear(image).std(axis=(0, 1))
        return spread[0] / spread[2]

    twice = {shot_in: under(once, **water, shot_in=shot_in) for shot_in in ("auto", "water", "air")}
    assert red_left(twice["air"]) == pytest.approx(red_left(once) ** 2, abs=0.03)
    for shot_in in ("auto", "water"):
        assert red_left(twice[shot_in]) == pytest.approx(red_left(once), abs=0.08)
        assert to_linear(twice[shot_in]).std() > 0.9 * to_linear(once).std()
    assert np.abs(under(scene, **water, shot_in="auto") - once.astype(int)).max() <= 1


@pytest.mark.parametrize("options", [{}, {"range": [1, 12], "lamp": 0.5, "caustics": 0.5}])
def test_no_box_is_left_on_an_object_that_cannot_be_seen(options):
    empty = np.full((120, 160, 3), 110, np.uint8)
    scene, boxes = cv2.circle(empty.copy(), (20, 20), 9, (170, 150, 140), -1), Boxes([[11, 11, 30, 30]], [0])
    step, rejected = Water(WaterOptions(**options, shot_in="air")), 0
    for seed in range(60):
        made = step.apply(Sample(scene, boxes), draw := Draw(seed))
        rejected += bool(draw.rejection)
        if not draw.rejection:
            without = step.apply(Sample(empty), Draw(seed)).image
            assert np.abs(made.image[17:24, 17:24].astype(int) - without[17:24, 17:24]).mean(axis=(0, 1)).max() >= 8
    assert 0 < rejected < 60


def footage(colour):
    """Hazy frames of one colour that are brighter at the top."""
    slope = np.linspace(1.15, 0.85, 64)[:, None, None]
    return [np.uint8(slope * colour + pixels(seed, 96, 64) / 6) for seed in range(900, 906)]


def test_like_takes_the_spread_of_colours_and_the_light_of_the_footage():
    yolo()
    frames = footage((150, 110, 40)) + footage((10, 110, 160))
    write({f"{index}.png": saved(frame, "PNG") for index, frame in enumerate(frames)}, "footage")
    run = augforge.run(recipe({"water": {"like": "footage", "min_contrast": 0}}, copies=8), workers=1)
    made = np.stack([row["image"] for row in run.dataset["train"]]).astype(float)
    chosen = [json.loads(row["trace"])[0]["drawn"][0]["like"] for row in rows(run)]
    assert len(set(chosen)) > 6
    wanted = np.stack([frames[int(name.removesuffix(".png"))] for name in chosen])
    assert np.abs(made.mean(axis=(1, 2)) - wanted.mean(axis=(1, 2))).mean() < 10
    assert made[:, :8].mean() > made[:, -8:].mean() + 10


def test_without_like_nothing_is_fitted():
    yolo()
    assert "cached for next time" not in cli("run", recipe_file(recipe("water")), "--workers", 1).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"like": "footage", "depth": 3}, "`like` fits what `depth` would set"),
        ({"range": [3, 1]}, "give one number, or [low, high], from 0 to 100"),
        ({"range": [1, 2, 3]}, "give one number, or [low, high]"),
        ({"type": "IV"}, "'III'"),
        ({"like": {"limit": 3}}, "give a path or a branch"),
    ],
)
def test_options_that_cannot_hold_are_refused(options, message):
    assert message in recipe_error(recipe({"water": options}))


def test_scores_and_crowd_flags_stay_with_their_boxes():
    boxes = Boxes([[0, 0, 20, 20], [30, 0, 80, 40]], [0, 1], scores=[0.4, 0.8], crowd=[False, True])
    made = Water(WaterOptions(**GENTLE)).apply(Sample(pixels(), boxes), Draw(0)).boxes
    assert (made.scores.tolist(), made.crowd.tolist()) == ([0.4, 0.8], [False, True])


def test_its_fit_reads_no_labels():
    assert not Water(WaterOptions(like="footage")).reads_labels()
