"""The pictures of one side of a translation, and patches of them."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch

from augforge.plugin import Sample
from augforge_gan.cyclegan.palette import palette_of
from augforge_gan.pictures import to_tensor

ON_AN_OBJECT = 0.5  # of the patches; objects are too small a part of a frame to be met by chance


class Patches(NamedTuple):
    images: torch.Tensor
    palettes: torch.Tensor  # of the whole frames
    in_box: torch.Tensor


class Domain:
    def __init__(self, samples: Sequence[Sample], patch: int, turn_and_blur: bool, device: str) -> None:
        self.samples, self.patch, self.turn_and_blur, self.device = samples, patch, turn_and_blur, device
        self.palettes = np.stack([palette_of(sample.image) for sample in samples])

    def patches(self, rng: np.random.Generator, count: int) -> Patches:
        chosen = rng.integers(len(self.samples), size=count)
        cut = np.stack([self._cut(self.samples[index], rng) for index in chosen])
        palettes, in_box = (torch.tensor(each, device=self.device) for each in (self.palettes[chosen], cut[..., 3]))
        return Patches(to_tensor(cut[..., :3], self.device), palettes, in_box[:, None].float())

    def _cut(self, sample: Sample, rng: np.random.Generator) -> np.ndarray:
        """RGB, and a fourth channel that is 1 inside boxes."""
        room, side = np.array([sample.width, sample.height]) - self.patch, self.patch
        start = rng.integers(room + 1)
        if sample.boxes and rng.random() < ON_AN_OBJECT:
            middle = rng.choice(sample.boxes.xyxy).reshape(2, 2).mean(axis=0)
            start = np.clip(middle - rng.uniform(0.2, 0.8, 2) * side, 0, room).astype(int)
        cut = np.zeros((side, side, 4), np.uint8)
        cut[..., :3] = sample.image[start[1] : start[1] + side, start[0] : start[0] + side]
        for box in sample.boxes.xyxy if sample.boxes else ():
            left, top, right, bottom = np.maximum(box - np.tile(start, 2), 0).round().astype(int)
            cut[top:bottom, left:right, 3] = 1
        if self.turn_and_blur:
            cut = np.rot90(cv2.GaussianBlur(cut, (0, 0), rng.uniform(0.1, 1.25)), int(rng.integers(4)))
        return cut[:, :: rng.choice([-1, 1])]
