"""Find objects with a trained Ultralytics model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from ultralytics.data.augment import LetterBox
from ultralytics.utils.nms import non_max_suppression
from ultralytics.utils.ops import scale_boxes

from augforge.plugin import Boxes


class Predictor:
    def __init__(self, model: Any, size: int, device: str) -> None:
        self.size, self.device = size, device
        self.model = model.to(device, memory_format=torch.channels_last).eval()

    @torch.inference_mode()
    def __call__(self, images: Sequence[np.ndarray]) -> list[Boxes]:
        frame = (self.size, self.size)
        boxed = np.stack([LetterBox(frame)(image=image) for image in images])
        raw = self.model(torch.from_numpy(boxed).to(self.device).permute(0, 3, 1, 2) / 255)[0]
        # Past its time limit, NMS would silently return nothing for the rest of the batch.
        found = non_max_suppression(
            raw, 0.001, 0.6, multi_label=True, max_det=100, max_time_img=1e6, end2end=self.model.end2end
        )
        for image, rows in zip(images, found, strict=True):
            rows[:, :4] = scale_boxes(frame, rows[:, :4], image.shape[:2])
        tables = [rows.cpu().numpy() for rows in found]
        # A barely trained model can put a box's right edge to the left of its left one.
        tables = [rows[(rows[:, 2:4] >= rows[:, :2]).all(axis=1)] for rows in tables]
        return [Boxes(rows[:, :4], rows[:, 5], scores=rows[:, 4]) for rows in tables]
