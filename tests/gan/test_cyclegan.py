import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file
from torch import nn

import augforge
from augforge.images import decode
from augforge.plugin import Boxes, Draw, Sample, survival_score
from augforge_gan.cyclegan.colour_stats import colour_stats_of
from augforge_gan.cyclegan.networks import Residual, discriminators, generators
from augforge_gan.cyclegan.objects import object_mask, with_objects, without_objects
from augforge_gan.cyclegan.options import CycleGanOptions
from augforge_gan.cyclegan.restore import restore_object
from augforge_gan.cyclegan.scale import to_network_size, to_source_size
from augforge_gan.cyclegan.step import CycleGan
from augforge_gan.state import pack_state
from helpers import ROW, pixels, recipe, rows, saved, write, yolo

TINY = {"masks": "box", "size": 32, "patch": 32, "width": 4, "blocks": 1, "train": {"steps": 2}}


def translated(copies=1, **options):
    return augforge.run(recipe({"cyclegan": options}, copies=copies), overwrite=True, workers=1)


def pictures(run, split="train"):
    return np.array([decode(row["image"]["bytes"]) for row in rows(run, split)], float)


def test_the_paper_preset_is_the_published_one():
    options = CycleGanOptions(preset="paper")
    generator, discriminator = (
        build(options.fit_settings(True))["to_target"] for build in (generators, discriminators)
    )
    counts = [sum(each.numel() for each in network.parameters()) for network in (generator, discriminator)]
    assert counts == [11_378_179, 2_764_737]  # CycleGAN's ResNet-9 and 70x70 PatchGAN
    assert sum(isinstance(layer, Residual) for layer in generator.modules()) == 9
    assert sum(isinstance(layer, nn.InstanceNorm2d) for layer in generator.modules()) == 23
    assert discriminator(torch.zeros(1, 3, 256, 256))[0].shape == (1, 1, 30, 30)
    train = options.train
    assert (options.size, options.patch, train.batch, train.lr) == (256, 256, 4, 2e-4)
    assert (options.masks, options.fit_settings(True).directions) == ("none", ("to_target", "to_source"))
    assert (train.cycle, train.identity, train.boxes) == (10, 0.5, 0)


def bench_and_water():
    """The bench is brown and striped. The water is smooth, and either green or blue."""
    files, stripes = {"classes.txt": "bolt"}, 18 * np.sin(np.arange(64) * 1.1)[:, None]
    for index in range(8):
        shading = pixels(index, 64, 64).mean(axis=2, keepdims=True) / 3
        bench = shading + stripes + np.array([130, 90, 50])
        cv2.circle(bench, (16, 32), 7, (20, 20, 20), -1)
        files |= {f"{index}.png": saved(bench.astype(np.uint8), "PNG"), f"{index}.txt": "0 0.25 0.5 0.25 0.25"}
        water = pixels(50 + index, 64, 64).mean(axis=2, keepdims=True) / 2 + ((0, 110, 40), (0, 40, 110))[index % 2]
        write({f"{index}.png": saved(water.astype(np.uint8), "PNG")}, "water")
    write(files)


def stripiness(images):
    return abs(np.diff(images[:, :, 36:60].mean(axis=1), axis=1)).mean()


@pytest.mark.parametrize("masks", ["grabcut", "none"])
def test_it_learns_the_targets_texture_and_tints_and_keeps_the_objects(masks):
    bench_and_water()
    options = {"target": "water", "size": 64, "patch": 64, "width": 8, "blocks": 1, "train": {"steps": 150}}
    run = translated(2, masks=masks, **options)
    made, sources = pictures(run), pictures(run, "sources")
    red, green, blue = made.mean(axis=(1, 2)).T
    assert (red < np.maximum(green, blue) - 50).all()
    assert (green - blue > 30).any()
    assert (blue - green > 30).any()
    assert stripiness(made) < 0.4 * stripiness(sources)
    assert [row["objects"]["bbox"] for row in rows(run)] == [[[8, 24, 16, 16]]] * 16
    assert run.manifest["branches"]["made"]["rejected"] <= 1
    if masks != "none":
        # The stripes are gone right up to the disc: from the corners of its box too.
        corners = abs(np.diff(np.stack([made[:, 22:26, 6:10], made[:, 38:42, 22:26]]), axis=2)).mean()
        assert corners < 0.4 * stripiness(sources)
        return
    options["masks"] = masks
    back = pictures(translated(direction="round-trip", **options))
    assert abs(back - sources).mean() < 0.3 * abs(made[::2] - sources).mean()
    red, _, blue = pictures(translated(direction="reverse", **options)).mean(axis=(1, 2)).T
    assert (red > blue + 40).all()


def test_the_papers_training_learns_the_targets_colour():
    bench_and_water()
    train = {"steps": 120, "batch": 1, "lr": 2e-3}
    run = translated(preset="paper", target="water", size=32, width=8, blocks=1, survival=0, train=train)
    red, green, blue = pictures(run).mean(axis=(0, 1, 2))
    assert red < max(green, blue) - 20


def test_the_default_target_is_the_murkiest_third_of_the_training_split():
    scenes = [Sample(pixels(seed) // (8 if seed % 3 == 0 else 1) + (99 if seed % 3 == 0 else 0)) for seed in range(9)]
    training = type("Training", (), {"samples": scenes, "image_sets": {}, "seed": 0})
    source, target = CycleGan(CycleGanOptions(size=32))._domains(training)
    assert [each.image.std() < 15 for each in (*source, *target)] == [False] * 6 + [True] * 3


@given(st.integers(3, 700), st.integers(3, 700), st.booleans())
def test_a_translation_that_changes_nothing_returns_every_pixel_at_any_size(width, height, square):
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    small = to_network_size(Sample(image), 64, square).image
    assert min(small.shape[:2]) == 64
    assert not any(side % 8 for side in small.shape[:2])
    assert np.array_equal(to_source_size(image, small, small), image)


def test_detail_finer_than_the_networks_see_follows_a_change_of_contrast():
    image = (pixels(0, 1203, 801) * 0.7 + np.random.default_rng(0).integers(0, 70, (801, 1203, 1))).astype(np.uint8)
    small = to_network_size(Sample(image), 64, False).image
    assert abs(to_source_size(image, small, small // 2 + 60) - (image / 2 + 60)).mean() < 1


def scene(seed, shift=0):
    rng, image = np.random.default_rng(seed), pixels(seed, 120, 120) // 3 + 80
    if shift is not None:
        corners = rng.integers(40, 80, (7, 2)) + np.array([shift, 0])
        cv2.fillPoly(image, [cv2.convexHull(corners)], rng.choice([10, 240], 3).tolist())
    return image


@given(st.integers(0, 1000))
def test_an_object_survives_tint_and_haze_but_not_erasing_moving_or_vanishing(seed):
    rng, box, needed = np.random.default_rng(seed), np.array([40, 40, 80, 80]), CycleGanOptions().survival
    kept, veil = rng.uniform(0.1, 0.8, 3), rng.uniform(20, 200, 3)

    def score(image, kept=kept):
        return survival_score(scene(seed), (image * kept + veil * (1 - kept)).round().astype(np.uint8), box)

    assert score(scene(seed)) > 0.95
    assert max(score(scene(seed, None)), score(scene(seed, 14)), score(scene(seed), 0.01)) < needed


def test_by_default_an_output_that_lost_an_object_is_rejected_and_counted(monkeypatch):
    yolo()

    def translate(self, image, draw):
        return np.zeros_like(image) + 90 if draw.rng.random() < 0.5 else image

    monkeypatch.setattr(CycleGan, "_translate", translate)
    run = translated(4, **TINY | {"masks": "none"})
    counts = run.manifest["branches"]["made"]
    assert (counts["rows"], counts["redrawn"]) == (24, 0)
    assert counts["rejected"] > 8
    assert (pictures(run).std(axis=(1, 2, 3)) > 30).all()
    assert min(json.loads(row["trace"])[0]["drawn"][0]["least_survival"] for row in rows(run)) > 0.95


def test_restore_puts_back_an_erased_object_and_changes_nothing_else():
    before, box = scene(0), np.array([40, 40, 80, 80])
    after = (scene(0, None) * (0.3, 0.6, 0.7) + 30).astype(np.uint8)
    mended = restore_object(before, after, box)
    assert survival_score(before, after, box) < 0.8 < survival_score(before, mended, box)
    assert np.abs(mended[40:80, 40:80].mean(axis=(0, 1)) - after[40:80, 40:80].mean(axis=(0, 1))).max() < 15
    mended[36:84, 36:84] = after[36:84, 36:84]
    assert (mended == after).all()


def untrained(options):
    step, settings = CycleGan(options), options.fit_settings(True)
    stats = colour_stats_of(pixels(3) // 3, settings.cells)[None]
    step.load(pack_state(settings.model_dump(), generators(settings), to_target=stats, to_source=stats))
    return step


@given(st.integers(0, 1000))
def test_an_object_survives_whatever_the_networks_draw_and_they_never_see_it(seed):
    image, boxes = scene(seed), Boxes([[40, 40, 80, 80]], [0])
    mask = (image != scene(seed, None)).any(axis=2).astype(np.float32)
    before = without_objects(image, mask)
    assert abs(before.astype(int) - scene(seed, None))[mask > 0].mean() < 25
    made = with_objects(image, boxes, mask, before, pixels(seed + 1, 120, 120) // 2 + 40, 0.8)
    assert survival_score(image, made, boxes.xyxy[0]) >= 0.8


def test_a_polygon_is_its_objects_mask_and_a_failed_mask_becomes_the_box():
    triangle = shapely.Polygon([(10, 5), (30, 5), (10, 25)])
    boxes = Boxes([[10, 5, 30, 25], [45, 5, 70, 30]], [0, 0], polygons=[triangle, None])
    mask = object_mask(pixels(), boxes, lambda region: np.zeros(region.image.shape[:2], np.float32))
    assert (mask[8, 13], mask[22, 27], mask[17, 57], mask[17, 38]) == (1, 0, 1, 0)


def test_the_reverse_direction_is_fitted_only_when_it_is_needed():
    def directions(has_boxes=True, **options):
        return len(CycleGanOptions(**options).fit_settings(has_boxes).directions)

    assert directions() == 1
    assert {
        directions(False),
        directions(masks="none"),
        directions(direction="reverse"),
        directions(train={"cycle": 1}),
    } == {2}
    yolo()
    run = translated(**TINY)
    (fit,) = run.manifest["fits"].values()
    with pytest.raises(augforge.UserError, match="direction: this fit has only the forward direction"):
        translated(weights=str(run.path / fit), masks="box", direction="reverse")


def test_without_sam_the_masks_are_grabcuts(monkeypatch):
    assert CycleGanOptions().masks == "sam"
    monkeypatch.setattr("augforge.segmentation.sam.distributions", lambda name: [])
    assert CycleGanOptions().masks == "grabcut"


def test_an_earlier_fit_without_masks_fetches_no_sam(monkeypatch):
    yolo()
    run = translated(**TINY | {"masks": "none"})
    (fit,), earlier = run.manifest["fits"].values(), pictures(run)
    monkeypatch.setattr("augforge.segmentation.sam.hub_weights", lambda *names: pytest.fail(f"fetched {names}"))
    assert np.array_equal(pictures(translated(weights=str(run.path / fit))), earlier)


def test_a_fit_of_format_1_gives_the_picture_that_it_gave_then():
    released, step = Path(__file__).with_name("released_cyclegan"), CycleGan(CycleGanOptions())
    step.load(load_file(released / "state.safetensors"))
    made = step.apply(Sample(pixels(9), Boxes([[10, 10, 30, 30]], [0])), Draw(0)).image
    assert abs(made.astype(int) - decode((released / "output.png").read_bytes())).max() <= 2  # rounding


def test_crops_are_cut_from_the_source_with_their_box():
    write({"labels/train/0.txt": "", "labels/train/1.txt": ROW}, yolo())
    run = translated(crops=True, **TINY)
    assert [(row["width"], row["objects"]["bbox"]) for row in rows(run)] == [(24, [[2, 2, 20, 20]])] * 5
    assert [each["reason"] for each in run.manifest["skipped"]] == [
        "cyclegan rejected it: it has no object to crop. Give it images with boxes."
    ]


def test_a_missing_target_is_named_before_any_fit(capsys):
    yolo()
    with pytest.raises(augforge.UserError, match=r"steps\[1\]\.cyclegan: .*nowhere"):
        augforge.run(recipe({"cyclegan": TINY}, {"cyclegan": {"target": "./nowhere"}}))
    assert "cached for next time" not in capsys.readouterr().err


@pytest.mark.parametrize("crops", [False, True])
def test_scores_and_crowd_flags_stay_with_their_boxes_and_a_crowd_is_never_the_crop(crops):
    options = CycleGanOptions(**TINY, crops=crops)
    step = untrained(options)
    boxes = Boxes([[25, 0, 80, 40], [10, 10, 30, 30]], [1, 0], scores=[np.nan, 0.7], crowd=[True, False])
    for seed in range(6):
        made = step.apply(Sample(pixels(), boxes), Draw(seed))
        assert made.width == (24 if crops else 80)
        assert made.boxes.crowd.tolist() == [True, False]
        np.testing.assert_array_equal(made.boxes.scores, boxes.scores)
