"""The `images` step."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from augforge.plugin import Boxes, Draw, ImageSet, Options, Sample, Sampler, StoredImages, Trainable, Training, Workload

CODEC_S = 0.003  # to decode or encode a megapixel


class ImagesOptions(Options):
    path: str = Field(min_length=1)
    """Any dataset, or DATA:SPLIT. Its labels are not read."""
    limit: int = Field(default=2000, ge=1)
    """A seeded random sample of at most this many images."""
    empty: bool = False
    """Declares that the images show no object of any class. Without it, they count as not annotated."""


class Images(Trainable, Sampler):
    """Draws pictures from outside the data: backgrounds to paste on, or footage to pseudo-label."""

    Options = ImagesOptions
    keeps_names = True
    fit_activity = "storing outside images"
    example = {"path": "demo:train", "limit": 20}

    def output_seconds(self, workload: Workload) -> float:
        return workload.megapixels * CODEC_S

    def fit_seconds(self, workload: Workload) -> float:
        return sum(workload.image_sets.values()) * workload.megapixels * 2 * CODEC_S

    def image_sets(self) -> dict[str, ImageSet]:
        return {"outside": ImageSet(self.options.path, self.options.limit)}

    def fit_options(self) -> Any:
        return None

    def reads_labels(self) -> bool:
        return False

    def fit(self, training: Training) -> dict[str, np.ndarray]:
        return StoredImages.pack(training.image_sets["outside"])

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        self.stored = StoredImages(state)

    def sample(self, draws: Sequence[Draw]) -> list[Sample]:
        samples = []
        for draw in draws:
            index = int(draw.rng.integers(len(self.stored.names)))
            draw.record(outside_image=self.stored.names[index])
            samples.append(Sample(self.stored.image(index), boxes=Boxes([], []) if self.options.empty else None))
        return samples
