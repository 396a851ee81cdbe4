"""Convert between samples and the networks' tensors, which run from -1 to 1."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

from augforge.plugin import Sample

if TYPE_CHECKING:
    import torch

MIN_SIDE = 8  # px; a smaller object has too few pixels to learn from
MAX_PIXELS = 500_000_000  # held in memory for one training set


def to_tensor(images: np.ndarray, device: str = "cpu") -> torch.Tensor:
    """From (N, H, W, 3) uint8. The result is channels-last, which convolves fastest."""
    import torch

    return torch.from_numpy(np.array(images, order="C")).to(device).permute(0, 3, 1, 2) / 127.5 - 1


def to_pixels(images: torch.Tensor) -> np.ndarray:
    return images.float().add(1).mul(127.5).round().clamp(0, 255).byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()


def resized(image: np.ndarray, width: int, height: int) -> np.ndarray:
    shrinks = width * height < image.shape[0] * image.shape[1]
    return np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC))


def usable_objects(sample: Sample) -> list[int]:
    """The indices of the boxes that hold one object, large enough to crop."""
    if not sample.boxes:
        return []
    return np.flatnonzero((sample.boxes.sizes.min(axis=1) >= MIN_SIDE) & ~sample.boxes.column("crowd")).tolist()


def object_crop(sample: Sample, index: int) -> Sample:
    """One object and its surroundings, with every box that shows there."""
    assert sample.boxes
    left, top, right, bottom = sample.boxes.windows(sample.width, sample.height)[index]
    return replace(
        sample, image=sample.image[top:bottom, left:right], boxes=sample.boxes.cropped(left, top, right, bottom)
    )


def collect_within_memory(samples: Sequence[Sample], cut: Callable[[Sample], list[Sample]], seed: int) -> list[Sample]:
    """The pictures cut from every sample or, if they would not fit in memory, from a seeded random sample."""
    parts, pixels_left = {}, MAX_PIXELS
    for index in np.random.default_rng(seed).permutation(len(samples)).tolist():
        parts[index] = cut(samples[index])
        if (pixels_left := pixels_left - sum(each.width * each.height for each in parts[index])) <= 0:
            break
    return [each for index in sorted(parts) for each in parts[index]]


def grid(rows: Iterable[Iterable[np.ndarray]]) -> np.ndarray:
    return np.vstack([np.hstack([np.pad(image, ((1, 1), (1, 1), (0, 0))) for image in row]) for row in rows])
