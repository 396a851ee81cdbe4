"""The `albumentations` step."""

import random
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from pydantic import Field

from augforge.plugin import (
    DeferredTransform,
    Draw,
    ImageSet,
    Options,
    Sample,
    StoredImages,
    Trainable,
    Training,
    Workload,
)
from augforge_albumentations.library import A
from augforge_albumentations.pending import PendingImage
from augforge_albumentations.tree import Tree

MIRRORS = (A.HorizontalFlip, A.VerticalFlip, A.Transpose, A.D4)
REFERENCE_SIDE = 256  # px; only a reference's colours and coarse shading are used
TRANSFORM_S = 0.003  # a megapixel


class AlbumentationsOptions(Options):
    transforms: list[Any] = Field(min_length=1)
    """Transforms by name, in order, each with Albumentations' own arguments."""


class Albumentations(Trainable, DeferredTransform):
    """Any Albumentations transform by name, OneOf and SomeOf included."""

    Options = AlbumentationsOptions
    libraries = ("albumentations", "albucore")
    keeps_names = True
    fit_activity = "storing reference images"
    example = {"transforms": [{"HorizontalFlip": {"p": 0.5}}, {"Affine": {"rotate": [-15, 15], "p": 1}}]}

    def __init__(self, options: AlbumentationsOptions) -> None:
        super().__init__(options)
        self.tree = Tree(options.transforms)
        referring = (leaf for leaf in self.tree.leaves if leaf.references)
        self.referring = {"reference" + f" #{number}" * (number > 1): leaf for number, leaf in enumerate(referring, 1)}

    def output_seconds(self, workload: Workload) -> float:
        return len(self.tree.leaves) * workload.megapixels * TRANSFORM_S

    def fit_seconds(self, workload: Workload) -> float:
        return sum(workload.image_sets.values()) * workload.megapixels * 3 * TRANSFORM_S

    def needs_fit(self) -> bool:
        return bool(self.referring)

    def reads_labels(self) -> bool:
        return False

    def image_sets(self) -> dict[str, ImageSet]:
        return {name: leaf.references for name, leaf in self.referring.items() if leaf.references}

    def fit_options(self) -> Any:
        return None

    def fit(self, training: Training) -> dict[str, np.ndarray]:
        packs = (StoredImages.pack(map(_shrunk, images), name) for name, images in training.image_sets.items())
        return {key: array for pack in packs for key, array in pack.items()}

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        for name, leaf in self.referring.items():
            leaf.stored = StoredImages(state, name)

    def check_boxes(self) -> None:
        for leaf in self.tree.leaves:
            leaf.check_boxes()

    def mirrors(self) -> bool:
        return any(leaf.p and isinstance(leaf.transform, MIRRORS) for leaf in self.tree.leaves)

    def defer(self, sample: Sample, draw: Draw) -> tuple[Sample, Callable[[], np.ndarray]]:
        # One stream for all. Compose(seed=) would give each child the same seed, and so the same choices.
        python_rng = random.Random(draw.seed)
        for node in self.tree.nodes:
            node.set_random_state(draw.rng, python_rng)
        image = PendingImage(sample.image)
        data: dict[str, Any] = {"image": image, "boxes": sample.boxes, "draw": draw, "classes": self.classes}
        for node in self.tree.roots:
            data = node(**data)
        return replace(sample, image=image.placeholder(), boxes=data["boxes"]), image.pixels


def _shrunk(sample: Sample) -> Sample:
    size = min(sample.width, REFERENCE_SIDE), min(sample.height, REFERENCE_SIDE)
    return sample.with_image(cv2.resize(sample.image, size, interpolation=cv2.INTER_AREA))
