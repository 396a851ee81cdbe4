"""Frames are cut into tiles without a wrong label or a leak."""

import re
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import augforge
from augforge.data.records import Record
from augforge.data.tile_names import place_of
from augforge.data.tile_options import TileOptions
from augforge.data.tile_plan import plan_tiles
from augforge.geometry.windows import grid
from augforge.images import GREY, decode
from augforge.plugin import Boxes, UserError
from helpers import cli, extent, ids, photo, pixels, read, recipe, refusal, rows, saved, write
from reviewing import reject

TILE = {"size": 64, "overlap": 0.25}
SIZE = 256, 160
sides, overlaps = st.integers(20, 700), st.sampled_from([0, 0.1, 0.2, 0.5])


def row(left, top, right, bottom, label=0, size=SIZE):
    return " ".join(map(str, [label, *Boxes([[left, top, right, bottom]], [0]).yolo(*size)[0]])) + "\n"


def frames(train=4, val=0, text=None):
    files = {"data.yaml": "names: [bottle, can]\n"}
    for split, first, count in (("train", 0, train), ("val", 100, val)):
        for index in range(first, first + count):
            files[f"images/{split}/{index}.png"] = photo(index, *SIZE, "PNG")
            files[f"labels/{split}/{index}.txt"] = text or row(10, 10, 30, 30)
    return write(files)


def frame_names(names):
    return sorted({place_of(name)[0] for name in names})


def planned(boxes, width=SIZE[0], height=SIZE[1], **options):
    return plan_tiles(Record("a.jpg", "", "", width, height, boxes, None), TileOptions(**TILE | options))


@given(sides, sides, overlaps)
def test_a_grid_covers_the_frame_with_full_tiles_that_overlap(width, height, overlap):
    windows, covered = grid(width, height, 100, overlap), np.zeros((height, width), bool)
    for left, top, right, bottom in windows:
        covered[top:bottom, left:right] = True
    assert covered.all() and windows.min() == 0 and windows[:, 2:].max(axis=0).tolist() == [width, height]
    assert (windows[:, 2:] - windows[:, :2] == (min(width, 100), min(height, 100))).all()
    assert all((np.diff(np.unique(starts)) <= 100 * (1 - overlap)).all() for starts in windows[:, :2].T)


@given(sides, sides, overlaps, st.integers(0, 99))
def test_every_object_is_whole_in_a_tile_where_it_fits_and_none_shows_without_a_box(width, height, overlap, seed):
    rng = np.random.default_rng(seed)
    low = rng.uniform(0, 1, (12, 2)) * (width - 4, height - 4)
    xyxy = np.hstack([low, np.minimum(low + rng.uniform(3, 130, (12, 2)), (width, height))])
    whole, labelled = set(), set()
    for tile in planned(Boxes(xyxy, range(12)), width, height, size=100, overlap=overlap):
        moved = xyxy - tile.window[:2] * 2
        shown = moved.clip(0, np.tile(np.subtract(tile.window[2:], tile.window[:2]), 2))
        assert tile.boxes.xyxy == pytest.approx(shown[tile.boxes.labels])
        plain = np.flatnonzero((shown[:, 2:] - shown[:, :2]).min(axis=1) >= 8)
        assert tile.remnants == pytest.approx(shown[np.setdiff1d(plain, tile.boxes.labels)])
        whole |= {each for each in tile.boxes.labels if (shown[each] == moved[each]).all()}
        labelled |= set(tile.boxes.labels)
    assert whole == set(np.flatnonzero((np.ceil(xyxy[:, 2:]) - np.floor(low) <= 100).all(axis=1)))
    assert labelled == set(range(12))


def test_shapes_are_cut_too_and_a_crowd_region_keeps_its_box_everywhere():
    triangle, diamond = shapely.Polygon([(40, 5), (90, 5), (40, 45)]), shapely.Point(150, 80).buffer(20, quad_segs=1)
    boxes = Boxes(
        [triangle.bounds, diamond.bounds, (0, 100, 256, 160)],
        [0, 1, 2],
        crowd=[False, False, True],
        polygons=[triangle, diamond, None],
        oriented=[False, True, False],
        keypoints=[[(42, 7, 2), (98, 7, 2)], *np.full((2, 2, 3), np.nan)],
    )
    tiles = planned(boxes)
    assert tiles[0].boxes.keypoints.tolist() == [[[42, 7, 2], [0, 0, 0]]]
    assert tiles[0].boxes.polygons[0].equals(triangle & shapely.box(0, 0, 64, 64))
    placed = [(each, tile.window[:2]) for tile in tiles for each in tile.boxes.without_crowd()]
    intact = [each for each, start in placed if each.visible[0] == 1 and not (each.keypoints[..., 2] == 0).any()]
    assert {each.labels[0]: each.polygons[0].area for each in intact} == pytest.approx({0: 1000, 1: 800})
    assert all(tile.boxes.has_crowd for tile in tiles if tile.window[3] > 102)


def test_tiles_hold_their_frames_pixels_and_the_recipes_policy_rules_what_is_cut():
    image = pixels(0, *SIZE) // 4
    image[10:50, 56:106] = 255  # 16% of it lies in the first tile
    write({"images/val/0.png": saved(image, "PNG"), "labels/val/0.txt": row(56, 10, 106, 50)}, frames(1))
    content = recipe(data={"path": "data", "tile": TILE})
    first, *others = rows(augforge.run(content, workers=1), "validation")
    assert first["objects"]["bbox"] == []
    assert extent((decode(first["image"]["bytes"]) == GREY).all(axis=2)) == [56, 10, 64, 50]
    for each in (each for each in others if each["objects"]["bbox"]):
        (_, left, top), ((x, y, width, height),) = place_of(each["source_id"]), each["objects"]["bbox"]
        assert np.array_equal(found := decode(each["image"]["bytes"]), image[top : top + 64, left : left + 64])
        assert extent(found[..., 0] == 255) == pytest.approx([x, y, x + width, y + height])
    run = augforge.run(content | {"boxes": {"min_visible": 0.1}}, out="lenient", workers=1)
    assert rows(run, "validation")[0]["objects"]["bbox"] == [pytest.approx([56, 10, 8, 40])]


def test_only_the_training_split_loses_empty_tiles():
    frames(9, 2)
    counts = {
        empty: {split: len(each) for split, each in read(tile=TILE | {"empty": empty}).splits.items()}
        for empty in (0, 0.1, 0.5, 1)
    }
    assert [each["train"] for each in counts.values()] == [9, 10, 18, 9 * 15]
    assert {each["validation"] for each in counts.values()} == {2 * 15}


@pytest.mark.parametrize("options", [{"limit": 3}, {"labelled": 3}, {"split": {"train": 0.5}}])
def test_frames_are_chosen_and_split_as_without_tiles(options):
    frames(8, 2)
    whole, tiled = read(**options), read(tile=TILE, **options)
    assert {split: frame_names(names) for split, names in ids(tiled).items()} == ids(whole)
    expected = {each.id: (each.group, each.annotated) for each in whole.records()}
    assert all((each.group, each.annotated) == expected[place_of(each.id)[0]] for each in tiled.records())
    assert sum(not each.annotated for each in tiled.records()) == 15 * sum(not each for _, each in expected.values())


def test_leaks_go_by_frames_in_the_data_in_its_unannotated_part_and_in_footage():
    def with_sky(seed):
        image = pixels(seed, *SIZE)
        image[:64, :64] = np.arange(64)[:, None, None] * 3  # one tile that all frames share
        return saved(image, "PNG")

    files = {f"images/train/{each}.png": with_sky(each) for each in range(3)}
    files |= {f"images/val/{each}.png": with_sky(each) for each in (100, 101, 102)}
    larger = {seed: saved(decode(with_sky(seed)).repeat(2, 0).repeat(2, 1)) for seed in (0, 101, 102)}
    files |= {"images/val/twin.jpg": larger[0], "images/train/unlabelled.jpg": larger[101]}
    write(files | {"images/train/new.png": with_sky(50), "labels/val/twin.txt": row(9, 9, 30, 30)}, frames(3, 3))
    write({"twin.jpg": larger[102], "a.png": with_sky(60), "b.png": with_sky(61)}, "footage")
    branches = {"own": {"source": {"annotated": False}}, "outside": {"source": {"path": "footage", "limit": 1}}}
    data = {"path": "data", "unlabelled": "unknown", "tile": TILE}
    run = augforge.run({"data": data, "branches": branches}, workers=1)
    leaked = [each["source_id"] for each in rows(run, "validation") if each["leaked"]]
    assert frame_names(leaked) == ["images/val/twin.jpg"] and len(leaked) >= len(grid(512, 320, **TILE))
    for counts in run.manifest["branches"].values():
        assert (counts["rows"], counts["left_out"]["near_duplicates"]) == (15, 1)
    assert len({each["group"] for each in rows(run)}) == 2


def test_an_export_of_tiles_is_split_again_by_frames():
    frames(6, text=row(10, 10, 30, 30) + row(200, 120, 230, 150))
    cli("export", "data", "--format", "yolo", "--to", "out", "--set", "data.tile={size: 64, empty: 0}")
    train, validation = map(frame_names, ids(read("out", split={"train": 0.5})).values())
    assert len(train) == len(validation) == 3


def test_a_class_for_the_whole_image_and_a_reviewed_run_are_refused():
    write({"cats/a.jpg": photo(0), "dogs/b.jpg": photo(1)}, "pets")
    assert "a class for each whole image" in refusal("pets", tile=TILE)
    frames(2)
    run = augforge.run(recipe(), out="run", workers=1)
    assert len(rows(augforge.run(recipe(data={"path": str(run.path), "tile": TILE}), out="again", workers=1))) == 2
    reject(rows(run)[0]["source_id"], rows(run)[0]["image"]["bytes"])
    with pytest.raises(UserError, match="Export it, and tile the export"):
        augforge.run(recipe(data={"path": str(run.path), "tile": TILE}), out="again", workers=1)


@pytest.mark.parametrize(("side", "proposed"), [(12, ["{size: 320, overlap: 0.2, empty: 0.1}"]), (60, [])])
def test_init_proposes_tiles_for_objects_that_are_small_beside_their_frames(side, proposed):
    files = {f"{each}.jpg": photo(each, 1000, 600) for each in range(2)} | {"classes.txt": "bottle"}
    write(files | {f"{each}.txt": row(50, 50, 50 + side, 50 + side, size=(1000, 600)) for each in range(2)})
    cli("init", "data")
    assert re.findall(r"^  tile: (.*)", Path("data.yaml").read_text(), re.M) == proposed
    cli("preview", "data.yaml")
