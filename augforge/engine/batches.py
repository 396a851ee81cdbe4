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
        return [
            replace(sample, image=_pixels(image), boxes=boxes)
            for image, boxes, sample in zip(result.images, result.boxes, samples, strict=True)
        ]


def _pixels(image: torch.Tensor) -> np.ndarray:
    if image.ndim != 3 or not image.is_floating_point():
        raise ValueError(f"each image must be floats of shape (3, H, W), not {image.dtype} of {tuple(image.shape)}")
    if not image.sum().isfinite():
        raise ValueError("its image holds NaN or infinity")
    return image.mul(255).round_().clamp_(0, 255).byte().permute(1, 2, 0).contiguous().cpu().numpy()
