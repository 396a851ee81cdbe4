"""What a DCGAN learns from: square pictures, each with a class and a look."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
import torch

from augforge.plugin import Sample, UserError, inside
from augforge_gan.images import MIN_SIDE, collect_within_memory, object_crop, resized, usable_objects
from augforge_gan.looks import looks_of

NO_CLASS = -1
MIN_BACKGROUND = 0.3  # of the frame's shorter side
CODE_NOISE = 0.25  # of each component's spread, so that a code names a neighbourhood and not one picture


@dataclass(frozen=True)
class Conditions:
    """The class, look and code of each training image. A new sample is conditioned on those of one of them."""

    labels: np.ndarray
    looks: np.ndarray
    kinds: Sequence[str]
    codes: np.ndarray | None = None

    @property
    def size(self) -> int:
        return int(self.vectors(np.arange(1), np.random.default_rng(0)).shape[1])

    def vectors(self, indices: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
        """The condition vectors: a one-hot class, the standardised look, and then the code with noise."""
        parts = [np.empty((len(indices), 0))]
        if "class" in self.kinds:
            parts.append(2.0 * (self.labels[indices, None] == np.unique(self.labels)))
        if "look" in self.kinds:
            parts.append((self.looks[indices] - self.looks.mean(axis=0)) / self.look_std)
        if self.codes is not None:
            parts.append(rng.normal(self.codes[indices], CODE_NOISE * self.codes.std(axis=0)))
        return torch.tensor(np.hstack(parts), dtype=torch.float32)

    @property
    def look_std(self) -> np.ndarray:
        return np.asarray(self.looks.std(axis=0) + 0.05)


class TrainingSet(NamedTuple):
    """A frame of objects counts as its rarest class. It may show others too, so that label does not describe it."""

    images: np.ndarray
    labels: np.ndarray
    looks: np.ndarray
    labels_describe_images: bool


def training_set(
    samples: Sequence[Sample], size: int, crops: bool, seed: int, backgrounds: bool = False
) -> TrainingSet:
    def cut(sample: Sample) -> list[Sample]:
        if backgrounds:
            return [Sample(resized(part, size, size)) for part in _largest_background(sample)]
        if not crops:
            return [sample.with_image(resized(sample.image, size, size))]
        labels = sample.boxes.labels.tolist() if sample.boxes else []
        return [
            replace(sample, image=resized(object_crop(sample, each).image, size, size), boxes=None, label=labels[each])
            for each in usable_objects(sample)
        ]

    squares = collect_within_memory(samples, cut, seed)
    if len(squares) < 2:
        whole = "annotated images with room between their objects" if backgrounds else "images"
        raise UserError(f"it needs at least 2 {f'objects of {MIN_SIDE} px or more' if crops else whole} to learn.")
    classes_shown = [_classes_in(each) for each in squares]
    counts = Counter(label for labels in classes_shown for label in labels)
    rarest = [min(sorted(labels), key=counts.__getitem__, default=NO_CLASS) for labels in classes_shown]
    looks = looks_of(squares)
    descriptive = not any(each.label is None and each.boxes for each in squares)
    return TrainingSet(np.stack([each.image for each in squares]), np.array(rarest), looks, descriptive)


def _largest_background(sample: Sample) -> list[np.ndarray]:
    """The largest square that is clear of every box, if the image is annotated and has one of some size."""
    if sample.boxes is None:
        return []
    clear = np.ones((sample.height, sample.width), np.uint8)
    for box in sample.boxes.windows(sample.width, sample.height):
        inside(clear, box)[:] = 0
    room = cv2.distanceTransform(np.pad(clear, 1), cv2.DIST_C, 3)[1:-1, 1:-1]
    row, column = map(int, np.unravel_index(room.argmax(), room.shape))
    reach = int(room[row, column]) - 1
    if 2 * reach < MIN_BACKGROUND * min(clear.shape):
        return []
    return [sample.image[row - reach : row + reach + 1, column - reach : column + reach + 1]]


def _classes_in(sample: Sample) -> list[int]:
    if sample.label is not None:
        return [sample.label]
    return sample.boxes.without_crowd().labels.tolist() if sample.boxes else []
