"""The `filter` step."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image
from pydantic import Field

from augforge.plugin import (
    Draw,
    Features,
    ImageSet,
    NearDuplicates,
    OptionError,
    Options,
    Outline,
    Sample,
    Trainable,
    Training,
    Transform,
    Workload,
    feature_weights,
    nearest_distance,
    thumbnail,
    worth_cropping,
)

MAX_REAL = 5000
FEATURE_SIDE = 128  # px; the network sees no more
FEATURES_S = 0.01  # an image


class FilterOptions(Options):
    keep: float = Field(default=0.5, ge=0.1, le=1)
    """The share of the earlier steps' outputs that is realistic enough."""
    reference: str | None = None
    """Real images to measure realism against, in place of the training split: any dataset, or DATA:SPLIT."""
    crops: bool = False
    """Compare with the training objects' crops, as it does anyway for a sampler's labelled crops."""
    drop_copies: bool = True
    """Reject near-duplicates of training images. An output that only changes its source's colours is one."""


class Filter(Trainable, Transform):
    """Keeps a branch's most realistic outputs, and rejects near-copies of training images."""

    Options = FilterOptions
    libraries = ("torch", "timm")
    uses_device = True
    on_the_fly = False
    inputs_wanted = 256
    fit_activity = "measuring realism"
    example = {"keep": 0.5}

    @cached_property
    def features(self) -> Features:
        return Features("mobilenet", self.device)

    def prepare(self, outline: Outline) -> None:
        if self.options.crops and not outline.has_boxes:
            raise OptionError("this data has no boxes to crop.", ("crops",))
        feature_weights("mobilenet")

    def output_seconds(self, workload: Workload) -> float:
        return 2 * FEATURES_S

    def fit_seconds(self, workload: Workload) -> float:
        return (min(sum(workload.image_sets.values()) or workload.images, MAX_REAL) + self.inputs_wanted) * FEATURES_S

    def image_sets(self) -> dict[str, ImageSet]:
        return {"reference": ImageSet(self.options.reference)} if self.options.reference else {}

    def fit_options(self) -> Any:
        return self.options.crops

    def fit(self, training: Training) -> dict[str, np.ndarray]:
        made, labelled_only = [], False
        for sample in training.inputs:
            made.append(_within(sample.image, FEATURE_SIDE))
            labelled_only |= sample.boxes is None and sample.label is not None
        crops = self.options.crops or (labelled_only and training.samples[0].label is None)
        if not made:
            raise OptionError("the earlier steps made nothing to filter.")
        side = int(np.median([max(image.shape[:2]) for image in made]))  # or sharpness alone would tell real from made
        thumbnails = [thumbnail(image) for image in _pictures(training.samples, crops)]
        if not thumbnails:
            raise OptionError("the training split has no object to crop.", ("crops",))
        outside = training.image_sets.get("reference")
        real = _pictures(training.samples, crops) if outside is None else (sample.image for sample in outside)
        stride = -(-len(thumbnails if outside is None else outside) // MAX_REAL)
        vectors = self.features.compute(_within(image, side) for image in islice(real, 0, None, stride))
        distances = nearest_distance(self.features.compute(made), vectors)
        return {"real": vectors, "distances": distances, "thumbnails": np.stack(thumbnails)}

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        self.real, self.training = state["real"], NearDuplicates(state["thumbnails"])
        self.limit = np.quantile(state["distances"], self.options.keep) if self.options.keep < 1 else np.inf

    def apply(self, sample: Sample, draw: Draw) -> Sample:
        correlation = self.training.correlation(sample.image)
        distance = nearest_distance(self.features.compute([_within(sample.image, FEATURE_SIDE)]), self.real)[0]
        draw.record(real_distance=distance, training_correlation=correlation)
        if self.options.drop_copies and correlation > self.training.threshold:
            draw.reject("it is a near-copy of a training image", "Change the images more, or set `drop_copies: false`.")
        elif distance > self.limit:
            draw.reject("it is among the least realistic", "Raise `keep`.")
        return sample


def _pictures(samples: Iterable[Sample], crops: bool) -> Iterator[np.ndarray]:
    for sample in samples:
        if not crops:
            yield sample.image
        elif sample.boxes:
            for left, top, right, bottom in worth_cropping(sample.boxes).windows(sample.width, sample.height):
                yield sample.image[top:bottom, left:right]


def _within(image: np.ndarray, side: int) -> np.ndarray:
    height, width = image.shape[:2]
    return np.asarray(Image.fromarray(image).resize((min(width, side), min(height, side)), Image.Resampling.BICUBIC))
