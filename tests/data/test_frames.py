import struct
from pathlib import Path

import cv2
import numpy as np

from helpers import cli, ids, pixels, read, snapshot, video, write


def test_frames_are_taken_by_interval_without_near_duplicates():
    video("dive 1.mp4", [0, 1, 1, 2, 0])
    cli("frames", "dive 1.mp4", "--to", "out")
    assert sorted(snapshot("out")) == [f"dive_1_frame{index:06}.jpg" for index in (0, 5, 15)]
    cli("frames", "dive 1.mp4", "--to", "all", "--every", 2, "--keep-duplicates")
    assert sorted(snapshot("all")) == [f"dive_1_frame{index:06}.jpg" for index in (0, 10, 20)]


def test_a_phones_rotation_is_honoured():
    data = bytearray(Path(video("phone.mp4", [3])).read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)  # a quarter turn clockwise
    write({"phone.mp4": bytes(data)}, ".")
    cli("frames", "phone.mp4", "--to", "out")
    frame = cv2.imread("out/phone_frame000000.jpg")[..., ::-1]
    assert np.abs(frame.astype(int) - np.rot90(pixels(3, 96, 64), -1)).mean() < 10


def test_frames_group_by_video():
    cli("frames", *(video(f"{index}.mp4", range(index * 3, index * 3 + 3)) for index in range(3)), "--to", "data")
    splits = ids(read(split={})).values()
    assert sorted("".join(name[0] for name in names) for names in splits) == ["000", "111", "222"]


def test_it_never_replaces_another_picture_and_names_a_bad_video():
    write({"a_frame000000.jpg": "labelled by now"}, "out")
    assert "is another picture" in cli("frames", video("a.mp4", [0]), "--to", "out", status=2).stderr
    assert snapshot("out") == {"a_frame000000.jpg": b"labelled by now"}
    write({"b.mp4": "text"}, ".")
    assert "b.mp4: not a video" in cli("frames", "b.mp4", "--to", "out", status=2).stderr
