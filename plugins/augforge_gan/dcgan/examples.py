"""What a DCGAN learns from: square pictures, each with a class and a look."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from augforge.plugin import Sample, UserError
from augforge_gan.looks import measure
from augforge_gan.pictures import MIN_SIDE, gathered, object_crop, resized, to_tensor, usable_objects

NO_CLASS = -1


@dataclass(frozen=True)
class Conditions:
    """The classes and looks of the examples. To sample is to borrow one example's."""

    labels: np.ndarray
    looks: np.ndarray
    kinds: Sequence[str]

    def coded(self, indices: np.ndarray) -> torch.Tensor:
        """What the networks are given."""
        parts = [np.empty((len(indices), 0))]
        if "class" in self.kinds:
            parts.append(2.0 * (self.labels[indices, None] == np.unique(self.labels)))
        if "look" in self.kinds:
            parts.append((self.looks[indices] - self.looks.mean(axis=0)) / self.spread)
        return torch.tensor(np.hstack(parts), dtype=torch.float32)

    @property
    def spread(self) -> np.ndarray:
        return np.asarray(self.looks.std(axis=0) + 0.05)


class Examples(NamedTuple):
    """A frame of objects counts as its rarest class. It may show others too, so that is then not its whole label."""

    pictures: np.ndarray
    labels: np.ndarray
    looks: np.ndarray
    labels_are_whole: bool


def examples(samples: Sequence[Sample], size: int, crops: bool, seed: int) -> Examples:
    def cut(sample: Sample) -> list[Sample]:
        if not crops:
            return [sample.with_image(resized(sample.image, size, size))]
        labels = sample.boxes.labels.tolist() if sample.boxes else []
        return [
            Sample(resized(object_crop(sample, each).image, size, size), None, labels[each])
            for each in usable_objects(sample)
        ]

    squares = gathered(samples, cut, seed)
    if len(squares) < 2:
        raise UserError(f"it needs at least 2 {f'objects of {MIN_SIDE} px or more' if crops else 'images'} to learn.")
    held = [
        [each.label] if each.label is not None else each.boxes.labels.tolist() if each.boxes else [] for each in squares
    ]
    counts = Counter(label for labels in held for label in labels)
    rarest = [min(sorted(labels), key=counts.__getitem__, default=NO_CLASS) for labels in held]
    looks = torch.cat([measure(to_tensor(each.image[None])) for each in squares]).numpy()
    whole = not any(each.label is None and each.boxes for each in squares)
    return Examples(np.stack([each.image for each in squares]), np.array(rarest), looks, whole)
