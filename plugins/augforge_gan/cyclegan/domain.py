"""The images of one domain, source or target, and training patches from them."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch

from augforge.plugin import Sample
from augforge_gan.cyclegan.colour_stats import Colours, colour_stats_of, colours_of, full_size_light
from augforge_gan.images import to_tensor

OBJECT_PATCH_SHARE = 0.5  # centred near an object, since random patches would seldom hold one


class Patches(NamedTuple):
    images: torch.Tensor
    colours: Colours  # from the whole frames
    in_box: torch.Tensor


class Domain:
    def __init__(self, samples: Sequence[Sample], patch: int, cells: int, rotate_and_blur: bool, device: str) -> None:
        self.samples, self.patch, self.rotate_and_blur, self.device = samples, patch, rotate_and_blur, device
        self.colour_stats = np.stack([colour_stats_of(sample.image, cells) for sample in samples])

    def patches(self, rng: np.random.Generator, count: int) -> Patches:
        chosen = rng.integers(len(self.samples), size=count)
        pixels, lights = map(np.stack, zip(*(self._random_patch(index, rng) for index in chosen.tolist()), strict=True))
        in_box = torch.tensor(pixels[:, None, :, :, 3], device=self.device).float()
        colours = colours_of(lights, self.colour_stats[chosen], self.device)
        return Patches(to_tensor(pixels[..., :3], self.device), colours, in_box)

    def _random_patch(self, index: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """RGB with a fourth channel that is 1 inside boxes, and that part of the light map."""
        sample = self.samples[index]
        max_start, side = np.array([sample.width, sample.height]) - self.patch, self.patch
        start = rng.integers(max_start + 1)
        objects = sample.boxes and sample.boxes.without_crowd()
        if objects and rng.random() < OBJECT_PATCH_SHARE:
            middle = rng.choice(objects.xyxy).reshape(2, 2).mean(axis=0)
            start = np.clip(middle - rng.uniform(0.2, 0.8, 2) * side, 0, max_start).astype(int)
        patch = np.zeros((side, side, 4), np.uint8)
        window = np.s_[start[1] : start[1] + side, start[0] : start[0] + side]
        patch[..., :3], light = (
            sample.image[window],
            full_size_light(self.colour_stats[index], sample.width, sample.height)[window],
        )
        for box in sample.boxes.xyxy if sample.boxes else ():
            left, top, right, bottom = np.maximum(box - np.tile(start, 2), 0).round().astype(int)
            patch[top:bottom, left:right, 3] = 1
        if self.rotate_and_blur:  # for the paper's generator, which does not see the light map
            patch = np.rot90(cv2.GaussianBlur(patch, (0, 0), rng.uniform(0.1, 1.25)), int(rng.integers(4)))
        mirror = rng.choice([-1, 1])
        return patch[:, ::mirror], light[:, ::mirror]
