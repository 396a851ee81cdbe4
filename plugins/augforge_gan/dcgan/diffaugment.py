"""DiffAugment (Zhao et al., 2020): the discriminator sees real and fake images only after augmentation."""

import numpy as np
import torch
from torch.nn.functional import pad


def diffaugment(images: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """Colour, translation and cutout, each of which passes gradients on to the generator."""
    count, _, size, _ = images.shape
    brightness, saturation, contrast = images.new_tensor(rng.random((3, count, 1, 1, 1)))
    grey, mean = images.mean(1, keepdim=True), images.mean((1, 2, 3), keepdim=True)
    images = (grey - mean + (images - grey) * 2 * saturation) * (contrast + 0.5) + mean + brightness - 0.5
    max_shift = size // 8
    shifts = rng.integers(2 * max_shift + 1, size=(count, 2))
    padded = pad(images, [max_shift] * 4).unbind()
    images = torch.stack([each[:, y : y + size, x : x + size] for each, (x, y) in zip(padded, shifts, strict=True)])
    across, down = abs(np.arange(size) - rng.integers(size, size=(2, count, 1)) + 0.5) > size / 4
    kept = images.new_tensor(across[:, None, None, :] | down[:, None, :, None])
    return (images * kept).contiguous(memory_format=torch.channels_last)
