"""Frames of one video stay together, without being asked."""

import pytest

from augforge.data.videos import video_of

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
