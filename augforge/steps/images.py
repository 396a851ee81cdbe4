"""The `images` step."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from augforge.plugin import (
    Boxes,
    Draw,
    ImageSet,
    OptionError,
    Options,
    Sample,
    Sampler,
    Trainable,
    Training,
    array_text,
    decode,
    encode,
    text_array,
)

MAX_BYTES = 500_000_000  # every worker holds them all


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
    example = {"path": "demo:train", "limit": 20}

    def image_sets(self) -> dict[str, ImageSet]:
        return {"outside": ImageSet(self.options.path, self.options.limit)}

    def fit_options(self) -> Any:
        return None

    def reads_labels(self) -> bool:
        return False

    def fit(self, training: Training) -> dict[str, np.ndarray]:
        """Store the images themselves as the fit, so that the run keeps them and the leak checks cover them."""
        files, names, ends = bytearray(), list[str](), [0]
        for sample in training.image_sets["outside"]:
            files += encode(sample.image, lossless=False)
            if len(files) > MAX_BYTES:
                raise OptionError(f"they hold more than {MAX_BYTES // 10**6} MB. Set `limit` to {len(names)} or less.")
            names.append(sample.name)
            ends.append(len(files))
        return {"files": np.frombuffer(files, np.uint8), "ends": np.array(ends), "names": text_array(names)}

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        self.files, self.ends, self.names = state["files"], state["ends"], array_text(state["names"])

    def sample(self, draws: Sequence[Draw]) -> list[Sample]:
        samples = []
        for draw in draws:
            index = draw.rng.integers(len(self.names))
            draw.record(outside_image=self.names[index])
            image = decode(self.files[self.ends[index] : self.ends[index + 1]].tobytes()).copy()
            samples.append(Sample(image, boxes=Boxes([], []) if self.options.empty else None))
        return samples
