"""`paste`: its boxes against the pixels, its bank, and where its objects may come from."""

import json
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import augforge
from augforge.plugin import Boxes, Draw, ObjectRegion, OptionError, Sample, Segmenter
from augforge.testing import conformance
from augforge_paste import bank
from augforge_paste.bank import Cutout
from augforge_paste.masks import fault_of
from augforge_paste.options import PasteOptions
from augforge_paste.step import Paste
from helpers import cli, extent, pixels, read, recipe, recipe_file, rows, saved, write

TestPaste = conformance("paste", {"masks": "grabcut", "max_cover": 0})

COLOURS = np.uint8([[255, 0, 0], [0, 255, 0], [0, 0, 255]])
NAMES = ("red", "green", "blue")
BOX = {"paste": {"masks": "box"}}


def shape(kind, side=48):
    """An ellipse, a triangle or a hook."""
    mask = np.zeros((side, side), np.uint8)
    if kind == 0:
        return cv2.ellipse(mask, ((side / 2, side / 2), (side - 2, side / 2), 30), 255, -1)
    corners = [[(0, 0), (47, 10), (15, 47)], [(0, 0), (14, 0), (14, 33), (47, 33), (47, 47), (0, 47)]][kind - 1]
    return cv2.fillPoly(mask, [np.array(corners) * side // 48], 255)


def cut_out(kind):
    return np.dstack([np.tile(COLOURS[kind], (48, 48, 1)), shape(kind)])


def paster(pieces=None, **options):
    pieces = pieces or [Cutout(cut_out(kind), np.zeros((8, 8, 3), "f4"), kind, 0.3, NAMES[kind]) for kind in range(3)]
    step = Paste(PasteOptions(**options))
    step.classes = NAMES
    boxes = np.array([[kind, 0.5, 0.5, 0.3] for kind in range(3)])
    step.load(bank.pack(pieces) | {"boxes": boxes, "annotated": np.array(3)})
    return step


def blank(level=0, boxes=None):
    return Sample(np.full((120, 160, 3), level, np.uint8), Boxes([], []) if boxes is None else boxes)


def scenes(count=8, kinds=(0, 1, 2), split="train", offset=0):
    files = {"data.yaml": f"names: [{', '.join(NAMES)}]"}
    for index in range(count):
        image, kind, left = 90 + pixels(offset + index, 160, 120) // 5, kinds[index % len(kinds)], 10 + 9 * (index % 9)
        image[30:78, left : left + 48][shape(kind) > 0] = COLOURS[kind]
        files[f"images/{split}/{index}.png"] = saved(image, "PNG")
        files[f"labels/{split}/{index}.txt"] = f"{kind} {(left + 24) / 160} 0.45 0.3 0.4"
    return write(files)


def pasted(row):
    return [each for step in json.loads(row["trace"]) for each in step["drawn"] if "pasted" in each]


@given(st.integers(0, 2**32), st.sampled_from(["sharp", "feather"]))
def test_pasted_boxes_hold_the_visible_pixels_under_occlusion(seed, blend):
    step = paster(rotate=180, blend=[blend], match=0, opacity=1, max_cover=0.6, scale=[0.8, 1.8])
    step.options, step.wanted = step.options.model_copy(update={"balance": 0.3}), np.ones(3)
    # one of each colour, so that every pixel tells whose it is
    made = step.apply(blank(), Draw(seed))
    assert len(made.boxes) >= 2
    for box, label in zip(made.boxes.xyxy, made.boxes.labels, strict=True):
        assert np.abs(box - extent(made.image[..., label] > 25)).max() <= 1


def test_objects_are_partly_covered_but_never_buried_and_their_boxes_follow():
    sample = blank(boxes=Boxes([[70, 55, 110, 63]], [0]))
    sample.image[55:63, 70:110] = COLOURS[0]
    square = np.dstack([np.tile(COLOURS[1], (20, 20, 1)), np.full((20, 20), 255, np.uint8)])
    piece = Cutout(square, np.zeros((8, 8, 3), "f4"), 1, 0.2, "")
    step, shrunk = paster([piece], number=6, blend=["sharp"], match=0, opacity=1, max_cover=0.4), 0
    for seed in range(40):
        made = step.apply(sample, Draw(seed))
        shows = made.image[..., 0] > 25
        assert shows.sum() >= 0.6 * 320
        assert made.boxes.visible[0] == pytest.approx(shows.sum() / 320, abs=0.02)
        assert np.abs(made.boxes.xyxy[0] - extent(shows)).max() <= 1
        shrunk += made.boxes.sizes[0, 0] < 38
    assert shrunk >= 3


def test_an_object_takes_on_the_light_and_noise_of_its_new_place():
    lit = np.dstack([np.full((48, 48, 3), 230, np.uint8), shape(0)])
    piece = Cutout(lit, np.full((8, 8, 3), 180, "f4"), 0, 0.4, "")
    water = np.uint8(np.array([20, 70, 90]) + np.random.default_rng(0).normal(0, 4, (120, 160, 1)))

    def middle(match):
        step = paster([piece], number=1, match=match, opacity=1, blend=["sharp"], scale=1)
        made = step.apply(Sample(water, Boxes([], [])), Draw(0))
        x, y = made.boxes.xyxy[0].reshape(2, 2).mean(axis=0).astype(int)
        return made.image[y - 5 : y + 5, x - 5 : x + 5].reshape(-1, 3)

    assert (middle(0) == 230).all()
    assert (middle(1).mean(axis=0) - (20, 70, 90)).tolist() == pytest.approx([30, 30, 30], abs=10)
    assert middle(1).std(axis=0).mean() == pytest.approx(4, abs=1.5)


def test_an_object_that_would_not_show_gets_no_box():
    ghost = Cutout(
        np.dstack([np.full((48, 48, 3), 101, np.uint8), shape(0)]), np.full((8, 8, 3), 100, "f4"), 0, 0.3, ""
    )
    assert not paster([ghost]).apply(blank(100), Draw(0)).boxes


@pytest.mark.parametrize(
    ("parts", "others", "fault"),
    [
        ([(12, 12, 48, 40)], [], None),
        ([(10, 10, 50, 50)], [], "fills the box"),
        ([(20, 20, 28, 28)], [], "nearly empty"),
        ([(10, 10, 25, 50), (35, 10, 50, 50)], [], "falls apart"),
        ([(10, 10, 50, 25)], [], "only a part"),
        ([(12, 12, 48, 40)], [(20, 20, 30, 30)], "holds another object"),
    ],
)
def test_bad_masks_are_rejected(parts, others, fault):
    mask = np.zeros((60, 60), np.float32)
    for left, top, right, bottom in parts:
        mask[top:bottom, left:right] = 1
    assert fault_of(mask, ObjectRegion(None, np.array([10, 10, 50, 50]), np.array(others)), True) == fault


def test_sam_segments_each_crop_once(monkeypatch):
    crops, truths = [], []
    for index in range(6):
        truths.append(np.pad(shape(index % 3, 96), ((20, 12 + 4 * index), (14, 20))) > 0)
        image = 60 + pixels(index, *truths[-1].shape[::-1]) // 5
        image[truths[-1]] = 130 + COLOURS[index % 3] // 3
        crops.append(ObjectRegion(image, np.array(extent(truths[-1])), np.empty((0, 4))))
    masks = list(map(Segmenter("sam"), crops))
    for mask, truth in zip(masks, truths, strict=True):
        assert ((mask > 0.5) & truth).sum() / ((mask > 0.5) | truth).sum() > 0.9
    monkeypatch.delattr("augforge.segmentation.sam.Sam._logits")
    assert all(map(np.array_equal, map(Segmenter("sam"), crops), masks, strict=True))


def test_sizes_and_places_follow_the_data_and_the_trace_names_training_images():
    scenes()
    scenes(3, split="val", offset=50)
    run = augforge.run(recipe({"paste": {"masks": "grabcut", "number": 1, "patches": 1}}, copies=8), workers=1)
    drawn = [each for row in rows(run) for each in pasted(row)]
    assert {each["from_image"] for each in drawn} == {f"images/train/{index}.png" for index in range(8)}
    objects = [each for each in drawn if each["pasted"] != "background"]
    assert run.manifest["branches"]["made"]["boxes"] == 64 + len(objects) and 55 < len(objects) < len(drawn) - 20
    assert all(each["pasted"] == NAMES[int(each["from_image"][-5]) % 3] for each in objects)
    corners = np.array([each["at"] for each in objects])
    assert np.median(np.sqrt((corners[:, 2:] - corners[:, :2]).prod(axis=1))) == pytest.approx(42, abs=8)
    assert np.median(corners[:, 1::2].mean(axis=1)) == pytest.approx(54, abs=10)


def test_balance_fills_rare_classes_to_the_share():
    scenes(20, kinds=[0] * 8 + [1, 2])
    run = augforge.run(recipe({"paste": {"masks": "box", "balance": 0.25, "scale": 0.6}}, copies=20), workers=1)
    counts = Counter(label for row in rows(run) for label in row["objects"]["category"])
    assert counts[0] == 16 * 20
    assert [counts[rare] / counts.total() for rare in (1, 2)] == pytest.approx([0.25, 0.25], abs=0.03)


def test_only_the_chosen_classes_are_pasted_or_balanced_from_one_bank():
    scenes(20, kinds=[0] * 8 + [1, 2])
    steps = {"some": {"classes": ["green", "blue"]}, "balanced": {"classes": ["blue"], "balance": 0.4, "scale": 0.6}}
    branches = {name: {"copies": 10, "steps": [{"paste": {"masks": "box", **each}}]} for name, each in steps.items()}
    run = augforge.run({"data": "data", "branches": branches}, workers=1)
    some, balanced = (
        Counter(label for row in rows(run) if row["branch"] == name for label in row["objects"]["category"])
        for name in steps
    )
    assert some[0] == balanced[0] == 160 and min(some[1], some[2]) > 100 and balanced[1] == 20
    assert balanced[2] / balanced.total() == pytest.approx(0.4, abs=0.04)
    assert len(set(run.manifest["fits"].values())) == 1


@pytest.mark.parametrize(
    ("name", "message"), [("blu", 'Did you mean "blue"?'), ("blue", "The training split has none")]
)
def test_a_class_that_cannot_be_pasted_is_named(name, message):
    scenes(kinds=[0, 1])
    said = cli(
        "run", recipe_file(recipe({"paste": {"masks": "box", "classes": [name]}})), "--workers", 1, status=2
    ).stderr
    assert "paste.classes" in said and message in said


def test_cut_outs_take_their_class_from_their_folder_and_lose_their_specks():
    scenes()
    picture = np.pad(cut_out(2), [(20, 20), (20, 20), (0, 0)])
    picture[1:4, 1:4] = 255
    write({"blue/a.png": saved(picture, "PNG")}, "cut")
    step = {"paste": {"objects": "cut", "number": 1, "match": 0, "opacity": 1, "blend": ["sharp"], "patches": 0}}
    run = augforge.run(recipe(step), workers=1)
    for row in run.dataset["train"].select([0, 1, 3, 4]):  # whose own object is not blue
        assert row["objects"]["category"][1:] == [2]
        x, y, width, height = row["objects"]["bbox"][1]
        blue = (np.asarray(row["image"]) == COLOURS[2]).all(axis=2)
        assert extent(blue) == pytest.approx([x, y, x + width, y + height], abs=2)


@pytest.mark.parametrize(
    ("name", "picture", "message"),
    [("bleu/a.png", cut_out(2), 'Did you mean "blue"'), ("blue/a.png", pixels(), "has no transparent background")],
)
def test_what_is_not_a_cut_out_of_a_class_is_refused(name, picture, message):
    scenes()
    write({name: saved(picture, "PNG")}, "cut")
    with pytest.raises(augforge.UserError, match=message):
        augforge.run(recipe({"paste": {"objects": "cut"}}))


def test_objects_can_come_from_a_samplers_crops():
    class Discs(augforge.plugin.Sampler):
        def sample(self, draws):
            disc = cv2.circle(np.full((48, 48, 3), 90, np.uint8), (24, 24), 18, (0, 255, 0), -1)
            return [Sample(disc, None, 1) for _ in draws]

    scenes()
    step = {"paste": {"objects": {"branch": "discs"}, "masks": "grabcut", "patches": 0}}
    branches = {"discs": {"count": 3, "steps": ["discs"]}, "made": {"steps": [step]}}
    run = augforge.run({"data": "data", "branches": branches}, plugins=[Discs], workers=1)
    drawn = {(each["pasted"], each["from_image"]) for row in rows(run) for each in pasted(row)}
    assert drawn == {("green", f"discs:{index}") for index in range(3)}
    with pytest.raises(augforge.UserError, match='Move "discs" up'):
        augforge.run({"data": "data", "branches": dict(reversed(branches.items()))}, plugins=[Discs], out="other")


def test_outside_images_are_backgrounds_only_on_the_users_word():
    scenes()
    scenes(2, split="val", offset=50)
    write({"a.jpg": saved(pixels(70, 160, 120)), "b.jpg": saved(Image.open("data/images/val/1.png"))}, "sea")
    content = {"data": "data", "branches": {"made": {"count": 8, "steps": [{"images": {"path": "sea"}}, BOX]}}}
    assert "say `empty: true`" in cli("run", recipe_file(content), "--workers", 1, status=2).stderr
    run = augforge.run(content, overrides=["branches.made.steps.images.empty=true"], workers=1)
    assert all(row["objects"]["bbox"] and row["source_id"] is None for row in rows(run))
    assert [row["leaked"] for row in rows(run, "validation")] == [False, True]


def test_a_training_image_that_is_not_annotated_is_not_pasted_on():
    (scenes() / "labels/train/0.txt").unlink()
    run = augforge.run(recipe(BOX, data={"path": "data", "unlabelled": "unknown"}), workers=1)
    assert [each["source_id"] for each in run.manifest["skipped"]] == ["images/train/0.png"]


def test_new_splits_of_a_run_leave_its_pasted_images_out():
    scenes(9)
    augforge.run({"data": "data", "branches": {"original": {}, "made": {"steps": [BOX]}}}, out="first", workers=1)
    assert len(read("first").records()) == 18
    assert {record.columns["branch"] for record in read("first", split={}).records()} == {"original"}
    with pytest.raises(augforge.AugforgeError, match="would cross the folds"):
        augforge.run(recipe(data="first", checks=[{"classifier": {"folds": 2}}]), workers=1)


def test_the_trace_follows_a_renamed_source():
    scenes(1)
    augforge.run(recipe(BOX), workers=1)
    for name in ("images/train/0.png", "labels/train/0.txt"):
        Path("data", name).rename(Path("data", name).with_stem("new"))
    (row,) = rows(augforge.run(recipe(BOX), workers=1))
    assert {each["from_image"] for each in pasted(row)} == {"images/train/new.png"}


def test_preview_shows_the_bank():
    scenes()
    cli("preview", recipe_file(recipe({"paste": {"masks": "grabcut"}})), "--count", 1, "--out", "sheet.png")
    strip = np.asarray(Image.open("sheet.png"))[-100:].astype(int)
    assert all((np.abs(strip - colour).max(axis=2) < 40).sum() > 1000 for colour in COLOURS)


class Fitting:
    """The part of `Training` that paste uses, with samples that carry scores and crowd flags."""

    image_sets, seed, device = {}, 0, "cpu"

    def __init__(self, samples):
        self.samples = samples

    def steps(self, total, unit):
        return range(total)

    def show(self, step, picture):
        pass

    def note(self, text):
        pass


def fitted(samples, **options):
    step = Paste(PasteOptions(**options))
    step.classes = NAMES
    state = step.fit(Fitting(samples))
    step.load(state)
    return step, state


def crowded():
    """A model-labelled red object, a crowd of green ones, and a blue one inside that crowd."""
    corners = [[5, 5, 35, 35], [90, 0, 160, 120], [110, 40, 140, 70]]
    sample = blank(90, Boxes(corners, [0, 1, 2], scores=[0.6, np.nan, np.nan], crowd=[False, True, False]))
    for (left, top, right, bottom), colour in zip(corners, COLOURS, strict=True):
        sample.image[top:bottom, left:right] = colour
    return sample


def test_a_crowd_region_is_not_cut_out_counted_or_pasted_on():
    step, state = fitted([sample := crowded()], masks="box", number=4, patches=2, position="anywhere")
    assert set(state["labels"].tolist()) == {bank.BACKGROUND, 0}
    assert state["boxes"][:, 0].tolist() == [0, 2]
    for seed in range(20):
        assert (step.apply(sample, Draw(seed)).image[:, 90:] == sample.image[:, 90:]).all()


def test_scores_and_crowd_flags_stay_with_their_boxes_and_a_pasted_copy_keeps_its_score():
    step, _ = fitted([sample := crowded()], masks="box", number=3)
    boxes = step.apply(sample, Draw(0)).boxes
    added = len(boxes) - 3
    assert added
    assert boxes.crowd.tolist() == [False, True, False] + [False] * added
    np.testing.assert_array_equal(boxes.scores, [0.6, np.nan, np.nan] + [0.6] * added)


def test_box_shaped_objects_are_told_to_use_box_masks():
    with pytest.raises(OptionError, match=r"fills the box 1\).*set `masks: box`"):
        fitted([crowded()], masks="grabcut")
