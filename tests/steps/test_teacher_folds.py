import pytest

from augforge.plugin import Boxes, OptionError, Record
from augforge.steps.pseudo_label.folds import fold_of_each


def folds(*names):
    images = [Record(name, "", name, 9, 9, Boxes([[0, 0, 4, 4]], [0])[: "empty" not in name], None) for name in names]
    return fold_of_each(images).tolist()


def test_neighbouring_frames_share_a_fold_and_so_do_a_frames_tiles():
    frames = ["a_frame1.jpg", "a_frame30.jpg", "a_frame500.jpg", "b_frame1.jpg"]
    assert folds(*frames, "c_tile_x0_y0.jpg", "c_tile_x5_y0.jpg") == [0, 0, 1, 2, 0, 0]


def test_one_short_clip_is_folded_by_frames_and_two_frames_are_too_few():
    assert folds("a_frame1.jpg", "a_frame2.jpg", "a_frame3.jpg") == [0, 1, 2]
    with pytest.raises(OptionError, match="3 images with boxes"):
        folds("a_frame1.jpg", "a_frame2.jpg", "empty.jpg")


def test_every_fold_gets_boxes():
    assert set(folds("a", "empty1", "empty2", "b", "empty3", "empty4", "c")[::3]) == {0, 1, 2}
