import pytest
from augforge_torchvision.step import Torchvision

from augforge.plugin import OptionError
from augforge.testing import conformance

CROP_THEN_PAD = [{"RandomCrop": {"size": [80, 100], "pad_if_needed": True}}, {"Pad": {"padding": 12}}]

TestExample = conformance("torchvision")
TestCropThenPad = conformance("torchvision", {"transforms": [*CROP_THEN_PAD, {"ColorJitter": {"hue": 0.2}}]})


def test_a_reflected_border_is_refused():
    step = Torchvision(Torchvision.Options(transforms=[{"Pad": {"padding": 9, "padding_mode": "reflect"}}]))
    with pytest.raises(OptionError, match="no box"):
        step.check_boxes()
