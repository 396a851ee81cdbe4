"""Frames of one video stay together, without being asked."""

from pathlib import Path

import pytest

import augforge
from augforge.data.videos import video_of
from helpers import ROW, cli, cli_json, ids, photo, read, recipe, refusal, write

HASH = "rf.0123456789abcdef0123456789abcdef"
VIDEOS = {
    "dive1_frame000120.jpg": "dive1",
    "images/val/dive1_frame000120_classical_2.jpg": "dive1",
    f"train/images/vid_000123_frame0000045_jpg.{HASH}.jpg": "vid_000123",
    f"valid/images/IMG_8590_MOV-3_jpg.{HASH}.jpg": "IMG_8590",
    "x_mp4-12.jpg": "x",
    "x.mp4#t=1.5.jpg": "x",
    "x.mp4_frame12.jpg": "x",
    "clip-frame-12.png": "clip",
    "clip_frame_0012.png": "clip",
    "Reef 2 Frame 7.png": "Reef 2",
    "reefFrame7.png": "reef",
    "dive1/frame_000012.png": "dive1",
    "train/dive1/frame_000012.png": "dive1",
    "set/images/val/dive1/frame12.png": "dive1",
    "dive1/images/frame_000012.png": "dive1",
    "dive1/obj_train_data/frame_000012.PNG": "dive1",
    "north/dive1/frame_000012.png": "north/dive1",
    "images/0b7e41c9-dive1_frame000120.jpg": "dive1",
    "images/31415926__dive1_frame000120.jpg": "dive1",
    "20240611-dive1_frame000120.jpg": "20240611-dive1",
    "0b7e41c9-frame000120.jpg": "0b7e41c9",
    "frame_12.png": None,
    "frames/frame_12.png": None,
    "set/train/images/frame_12.png": None,
    f"export/frame_12_png_jpg.{HASH}.jpg": None,
    f"IMG_1234_jpeg_jpg.{HASH}.jpg": None,
    "dive1/IMG_1234.jpg": None,
    "picture_12.jpg": None,
    "wireframe_3.jpg": None,
    "remove_12.jpg": None,
}


@pytest.mark.parametrize("path", VIDEOS)
def test_a_path_gives_its_video(path):
    assert video_of(path) == VIDEOS[path]


def footage(names, frames=12, form="{video}_frame{frame:06}"):
    files = {"classes.txt": "bottle"}
    for number, video in enumerate(names):
        for frame in range(frames):
            name = form.format(video=video, frame=frame * 500)
            files |= {f"{name}.jpg": photo(number * 100 + frame), f"{name}.txt": ROW}
    return write(files)


def videos_by_split(source):
    return {split: {video_of(name) for name in names} for split, names in ids(source).items()}


@pytest.mark.parametrize("form", ["{video}_frame{frame:06}", "{video}_mp4-{frame}", "{video}/frame_{frame:06}"])
def test_new_splits_keep_videos_whole_unasked(form):
    found = videos_by_split(read(footage("abcd", form=form), split={}))
    assert (len(found), sum(map(len, found.values()))) == (3, 4)


def test_two_videos_give_two_splits_and_train_gets_the_longer():
    footage(["dive1", "dive2"], 4)
    write({"dive2_frame9.jpg": photo(999), "dive2_frame9.txt": ROW})
    source = read(split={})
    assert videos_by_split(source) == {"train": {"dive2"}, "validation": {"dive1"}}
    assert "There is no test split" in str(source.problems.of("note")[0])


def test_one_video_is_split_only_by_the_pattern_that_the_refusal_offers():
    footage(["dive"])
    pattern = refusal(split={}).split("'")[1]
    splits = ids(read(split={"pattern": pattern})).values()
    assert (len(splits), sum(len({name[:13] for name in names}) for names in splits)) == (3, 6)


def test_a_gap_cuts_videos_where_their_frames_lie_that_far_apart():
    names = [*(f"a_frame{number}" for number in (0, 99, 198, 298, 900, 1000)), "b_frame0", "b_mp4-50"]
    write({f"{name}.jpg": photo(seed) for seed, name in enumerate(names)})
    groups = {record.id: record.group for record in read(split={"train": 0.5, "gap": 100}).records()}
    in_order = [groups[f"{name}.jpg"] for name in names]
    assert list(map(in_order.index, in_order)) == [0, 0, 0, 3, 4, 5, 6, 6]
    for path in Path("data").glob("b*"):
        path.unlink()
    assert "lower `gap`" in refusal(split={"gap": 1000})


def test_videos_that_a_pattern_does_not_match_stay_whole():
    source = read(footage("abcd"), split={"pattern": r"a_frame\d{3}"})
    assert len({record.group for record in source.records()}) == 6 + 3


def test_a_class_folder_is_not_a_video():
    write({f"{name}/frame_{i}.jpg": photo(i + 50 * len(name)) for name in ("a", "bb") for i in range(8)})
    cli("export", "data", "--format", "imagefolder", "--to", "out")
    for path in ("data", "out"):
        assert len({record.group for record in read(path).records()}) == 16


def test_supplied_splits_are_grouped_by_video_and_are_not_marked_leaked():
    footage(["train/a", "train/b", "val/b", "val/c"], 3)
    source = read()
    assert [len({record.group for record in records}) for records in source.splits.values()] == [2, 2]
    assert len({record.group for record in source.records()}) == 3
    assert not any(record.leaked for record in source.records())
    assert cli_json("inspect", "data")["share_a_video_with_train"] == {"validation": 3}
    assert "3 held-out images from a video that is also in train" in cli("inspect", "data").stdout
    regrouped = read(split={"train": 1, "pattern": r"\w_frame\d{4}"})
    assert (ids(regrouped), len({record.group for record in regrouped.records()})) == (ids(source), 9)


def test_a_run_and_an_export_remember_the_video_that_a_folder_named():
    footage("ab", 3, "{video}/frame_{frame}")
    augforge.run(recipe(), out="run", workers=1)
    cli("export", "run", "--format", "coco", "--to", "out")
    for path in ("run", "out"):
        assert len({record.group for record in read(path).records()}) == 2
