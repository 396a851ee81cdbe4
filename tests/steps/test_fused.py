from pathlib import Path

import pytest

from augforge.plugin import Boxes, assign, run_isolated, save_sample
from augforge.recipe.load import load_recipe
from augforge.steps.fused import fuse
from augforge.testing import conformance
from augforge.testing.scenes import CLASSES, painted

TINY = {"size": 56, "steps": 20, "detector_steps": 1}
TestFused = conformance("fused", TINY)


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


def test_members_trained_side_by_side_are_the_same_as_one_after_the_other():
    (step,) = load_recipe({"branches": {"made": {"steps": [{"pseudo_label": {"teacher": {"fused": TINY}}}]}}}).steps
    images, here = [save_sample(painted(seed), Path().resolve()) for seed in range(2)], Path().resolve()

    def fit_both_ways():
        assign(teacher := step.build().teacher, CLASSES, "cpu")
        for teacher.processes in (1, 2):
            (folder := here / str(teacher.processes)).mkdir()
            teacher.fit(images, 0, folder)

    run_isolated(fit_both_ways)
    one, two = ([path.read_bytes() for path in sorted(Path(name).rglob("*.safetensors"))] for name in "12")
    assert len(one) == 2 and one == two
