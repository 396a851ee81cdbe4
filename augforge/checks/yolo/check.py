"""The `yolo` check."""

from typing import Any

from augforge.checks.detection.check import Detection, DetectionArms
from augforge.checks.yolo.options import UltralyticsOptions


class YoloOptions(UltralyticsOptions, DetectionArms):
    pass


class Yolo(Detection):
    """Trains a YOLO detector with and without the augmentation, and says whether it helped."""

    Options = YoloOptions
    example = {"seeds": 3}

    def detector_options(self) -> dict[str, Any]:
        return {"detector": {"ultralytics": self.options.model_dump(include=set(UltralyticsOptions.model_fields))}}
