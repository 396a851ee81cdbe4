import numpy as np
import pytest
from augforge_torchvision.step import Torchvision

from augforge.plugin import Boxes, Draw, OptionError, Sample
from augforge.testing import conformance

CROP_THEN_PAD = [{"RandomCrop": {"size": [80, 100], "pad_if_needed": True}}, {"Pad": {"padding": 12}}]

TestExample = conformance("torchvision")
TestCropThenPad = conformance("torchvision", {"transforms": [*CROP_THEN_PAD, {"ColorJitter": {"hue": 0.2}}]})


def test_a_reflected_border_is_refused():
    step = Torchvision(Torchvision.Options(transforms=[{"Pad": {"padding": 9, "padding_mode": "reflect"}}]))
    with pytest.raises(OptionError, match="no box"):
        step.check_boxes()


def test_scores_and_crowd_flags_stay_with_their_boxes():
    boxes = Boxes([[0, 0, 5, 5], [20, 20, 40, 40]], [0, 1], scores=[0.3, 0.9], crowd=[False, True])
    step = Torchvision(Torchvision.Options(transforms=[{"CenterCrop": {"size": 40}}]))
    made = step.apply(Sample(np.zeros((60, 60, 3), np.uint8), boxes), Draw(0)).boxes
    assert (made.labels.tolist(), made.scores.tolist(), made.crowd.tolist()) == ([1], [0.9], [True])
