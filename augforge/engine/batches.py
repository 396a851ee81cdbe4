"""Samples to tensors and back, for batch transforms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from augforge.interfaces.augmenter import Batch, BatchTransform
from augforge.interfaces.draw import Draw
from augforge.sample import Sample


def apply_batch(step: BatchTransform, samples: Sequence[Sample], draws: Sequence[Draw], device: str) -> list[Sample]:
    """All samples have one size."""
    with torch.no_grad():
        pixels = torch.from_numpy(np.stack([sample.image for sample in samples])).to(device)
        images = pixels.permute(0, 3, 1, 2).contiguous().float().div_(255)
        result = step.apply(Batch(images, [sample.boxes for sample in samples]), draws)
        if not isinstance(result, Batch) or not len(result.images) == len(result.boxes) == len(samples):
            raise ValueError(f"it must return a Batch of {len(samples)} images and as many Boxes")
        made = result.images
        # Each copy from a GPU waits for it, so images of one size come back together.
        arrays = list(_pixels(made)) if isinstance(made, torch.Tensor) else [_pixels(each[None])[0] for each in made]
        return [
            replace(sample, image=image, boxes=boxes)
            for image, boxes, sample in zip(arrays, result.boxes, samples, strict=True)
        ]


def _pixels(images: torch.Tensor) -> np.ndarray:
    if images.ndim != 4 or not images.is_floating_point():
        shape = tuple(images.shape[1:])
        raise ValueError(f"each image must be floats of shape (3, H, W), not {images.dtype} of {shape}")
    if not images.sum(dim=(1, 2, 3)).isfinite().all():
        raise ValueError("its image holds NaN or infinity")
    return images.mul(255).round_().clamp_(0, 255).byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
