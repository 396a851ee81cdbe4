"""The images of one domain, source or target, and training patches from them."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch

from augforge.plugin import Sample
from augforge_gan.cyclegan.colour_stats import colour_stats_of
from augforge_gan.images import to_tensor

OBJECT_PATCH_SHARE = 0.5  # centred near an object, since random patches would seldom hold one


class Patches(NamedTuple):
    images: torch.Tensor
    colour_stats: torch.Tensor  # of the whole frames
    in_box: torch.Tensor


class Domain:
    def __init__(self, samples: Sequence[Sample], patch: int, rotate_and_blur: bool, device: str) -> None:
        self.samples, self.patch, self.rotate_and_blur, self.device = samples, patch, rotate_and_blur, device
        self.colour_stats = np.stack([colour_stats_of(sample.image) for sample in samples])

    def patches(self, rng: np.random.Generator, count: int) -> Patches:
        chosen = rng.integers(len(self.samples), size=count)
        patch = np.stack([self._random_patch(self.samples[index], rng) for index in chosen])
        colour_stats, in_box = (
            torch.tensor(each, device=self.device) for each in (self.colour_stats[chosen], patch[..., 3])
        )
        return Patches(to_tensor(patch[..., :3], self.device), colour_stats, in_box[:, None].float())

    def _random_patch(self, sample: Sample, rng: np.random.Generator) -> np.ndarray:
        """RGB, and a fourth channel that is 1 inside boxes."""
        max_start, side = np.array([sample.width, sample.height]) - self.patch, self.patch
        start = rng.integers(max_start + 1)
        objects = sample.boxes and sample.boxes.without_crowd()
        if objects and rng.random() < OBJECT_PATCH_SHARE:
            middle = rng.choice(objects.xyxy).reshape(2, 2).mean(axis=0)
            start = np.clip(middle - rng.uniform(0.2, 0.8, 2) * side, 0, max_start).astype(int)
        patch = np.zeros((side, side, 4), np.uint8)
        patch[..., :3] = sample.image[start[1] : start[1] + side, start[0] : start[0] + side]
        for box in sample.boxes.xyxy if sample.boxes else ():
            left, top, right, bottom = np.maximum(box - np.tile(start, 2), 0).round().astype(int)
            patch[top:bottom, left:right, 3] = 1
        if self.rotate_and_blur:
            patch = np.rot90(cv2.GaussianBlur(patch, (0, 0), rng.uniform(0.1, 1.25)), int(rng.integers(4)))
        return patch[:, :: rng.choice([-1, 1])]
