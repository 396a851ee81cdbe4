import pytest

from augforge.plugin import Boxes
from augforge.steps.fused import fuse
from augforge.testing import conformance

TestFused = conformance("fused", {"size": 56, "steps": 20, "detector_steps": 1})


def test_members_that_agree_outscore_one_alone_and_share_their_box():
    first = Boxes([[0, 0, 20, 20], [50, 50, 70, 70]], [0, 0], scores=[0.8, 0.9])
    second = Boxes([[2, 0, 22, 20], [50, 50, 70, 70]], [0, 1], scores=[0.8, 0.5])
    fused = fuse([first, second], [0.6, 0.4])
    assert sorted(zip(fused.scores.round(2), fused.labels, fused.xyxy[:, 0].round(2), strict=True)) == [
        (0.2, 1, 50),
        (0.54, 0, 50),
        (0.8, 0, 1),
    ]


def test_a_member_may_find_nothing_or_a_box_of_no_area():
    nothing, flat = Boxes([], [], scores=[]), Boxes([[5, 5, 5, 9]], [0], scores=[0.0])
    assert len(fuse([nothing, nothing], [0.5, 0.5])) == 0
    assert fuse([nothing, flat], [0.5, 0.5]).xyxy == pytest.approx(flat.xyxy)
