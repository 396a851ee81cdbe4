"""From one video or two, and frames picked from them, to a run with a validation split that does not leak."""

from pathlib import Path

import pytest

import augforge
from augforge.data.videos import frame_number, video_of
from augforge.recipe.load import load_recipe
from helpers import ROW, cli, photo, rows, write
from reviewing import TEACH, build, correct

EVERY, GAP = 25, 100


def dives(*videos):
    """Their frames as images, and 24 of those labelled: pairs of neighbours, with a gap after each pair."""
    names = [f"{video}_frame{EVERY * at:06}" for video in videos for at in range(60 // len(videos))]
    write(images := {f"{name}.jpg": photo(seed) for seed, name in enumerate(names)}, "dives")
    picked = [name for index, name in enumerate(names) if index % 5 < 2]
    write({f"{name}.jpg": images[f"{name}.jpg"] for name in picked} | {f"{name}.txt": ROW for name in picked})
    write({"classes.txt": "bottle\ncan"})
    return set(map(place, names))


def place(name):
    return video_of(name), frame_number(name)


def is_near(frame, others):
    return any(frame[0] == video and abs(frame[1] - number) < GAP for video, number in others)


def places(run, split):
    return [place(row["source_id"]) for row in rows(run, split)]


def build_from(data):
    return build({"original": {}, "footage": {"source": "dives", "steps": [TEACH]}}, data)


@pytest.mark.parametrize("videos", [["reef"], ["north", "south"]])
def test_stretches_are_held_out_and_every_frame_a_gap_away_is_trained_on_once(videos):
    frames = dives(*videos)
    said = cli("init", "data", "--footage", "dives", "--out", "start.yaml").output
    recipe = load_recipe("start.yaml")
    assert recipe.data.split.gap == GAP and "yolo" in [check.name for check in recipe.checks]
    run = build_from(recipe.data.model_dump(exclude_defaults=True))
    held_out = places(run, "validation")
    assert len({row["group"] for row in rows(run, "validation")}) > 1
    assert sorted(places(run, "train")) == sorted(each for each in frames if not is_near(each, held_out))
    assert f"label {run.manifest['branches']['footage']['rows']} frames" in said


def test_without_footage_two_videos_stay_whole():
    dives("north", "south")
    cli("init", "data", "--out", "start.yaml")
    assert load_recipe("start.yaml").data.split.gap is None


def test_a_supplied_test_video_stays_held_out_whole():
    dives("reef")
    write({"far_frame000000.jpg": photo(900), "far_frame000000.txt": ROW, "classes.txt": "bottle"}, "test")
    write({"far_frame009000.jpg": photo(901)}, "dives")
    run = build_from({"path": "data", "test": "test", "split": {"train": 0.8, "gap": GAP}})
    assert {video for video, _ in places(run, "train")} == {"reef"}


def test_reviewed_and_picked_frames_keep_the_gap_too(monkeypatch):
    dives("reef")
    write({"reef_frame009000.jpg": photo(900), "reef_frame009500.jpg": photo(901)}, "dives")
    data = {"path": "data", "split": {"train": 0.8, "gap": GAP}}
    held_out = places(build_from(data), "validation")
    near, far = f"reef_frame{max(held_out)[1] + EVERY:06}.jpg", "reef_frame009000.jpg"
    for name in (near, far):
        correct(f"outside:dives/{name}", Path("dives", name).read_bytes(), ("can", [1, 1, 20, 20]), frame=True)
    run = build_from(data)
    originals = [place(row["source_id"]) for row in rows(run) if row["branch"] == "original"]
    assert place(far) in originals and place(near) not in places(run, "train")
    monkeypatch.setattr("augforge.picking.pick._choose", lambda found, count, device: found.records)
    picked = set(map(place, augforge.pick("data", 99, footage="dives", overrides=[f"data.split={data['split']}"])))
    assert picked == set(places(run, "train")) - set(originals) | {place(far)}
