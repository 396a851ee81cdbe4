"""DiffAugment's translation (Zhao et al., 2020): the discriminator sees real and fake images only after a shift."""

import numpy as np
import torch
from torch.nn.functional import pad


def translated(batches: list[torch.Tensor], rng: np.random.Generator) -> list[torch.Tensor]:
    """Every batch gets the same shifts, so that a fake still lines up with its real picture. Gradients pass."""
    count, _, size, _ = batches[0].shape
    max_shift = size // 8
    shifts = rng.integers(2 * max_shift + 1, size=(count, 2))

    def shifted(images: torch.Tensor) -> torch.Tensor:
        padded = pad(images, [max_shift] * 4).unbind()
        moved = torch.stack([each[:, y : y + size, x : x + size] for each, (x, y) in zip(padded, shifts, strict=True)])
        return moved.contiguous(memory_format=torch.channels_last)

    return list(map(shifted, batches))
