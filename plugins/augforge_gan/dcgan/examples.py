"""What a DCGAN learns from: square pictures, each with a class and a look."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from augforge.plugin import Sample, UserError
from augforge_gan.looks import measure
from augforge_gan.pictures import MIN_SIDE, object_crop, resized, to_tensor, usable_objects, within_memory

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
    pictures, held, whole = [], [], True
    for sample in (samples[index] for index in within_memory(samples, size, seed)):
        labels = sample.boxes.labels.tolist() if sample.boxes else []
        if crops:
            pictures += [resized(object_crop(sample, index).image, size, size) for index in usable_objects(sample)]
            held += [[labels[index]] for index in usable_objects(sample)]
        else:
            pictures.append(resized(sample.image, size, size))
            held.append(labels if sample.label is None else [sample.label])
            whole &= sample.label is not None or not labels
    if len(pictures) < 2:
        raise UserError(f"it needs at least 2 {f'objects of {MIN_SIDE} px or more' if crops else 'images'} to learn.")
    counts = Counter(label for labels in held for label in labels)
    rarest = [min(sorted(labels), key=counts.__getitem__, default=NO_CLASS) for labels in held]
    looks = torch.cat([measure(to_tensor(picture[None])) for picture in pictures])
    return Examples(np.stack(pictures), np.array(rarest), looks.numpy(), whole)
