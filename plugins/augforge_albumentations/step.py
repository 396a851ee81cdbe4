"""The `albumentations` step."""

import random
from dataclasses import replace
from typing import Any

from pydantic import Field

from augforge.plugin import Draw, Options, Sample, Transform
from augforge_albumentations.library import A
from augforge_albumentations.tree import Tree

MIRRORS = (A.HorizontalFlip, A.VerticalFlip, A.Transpose, A.D4)


class AlbumentationsOptions(Options):
    transforms: list[Any] = Field(min_length=1)
    """Transforms by name, in order, each with Albumentations' own arguments."""


class Albumentations(Transform):
    """Any Albumentations transform by name, OneOf and SomeOf included."""

    Options = AlbumentationsOptions
    libraries = ("albumentations", "albucore")
    example = {"transforms": [{"HorizontalFlip": {"p": 0.5}}, {"Affine": {"rotate": [-15, 15], "p": 1}}]}

    def __init__(self, options: AlbumentationsOptions) -> None:
        super().__init__(options)
        self.tree = Tree(options.transforms)

    def check_boxes(self) -> None:
        for leaf in self.tree.leaves:
            leaf.check_boxes()

    def mirrors(self) -> bool:
        return any(leaf.p and isinstance(leaf.transform, MIRRORS) for leaf in self.tree.leaves)

    def apply(self, sample: Sample, draw: Draw) -> Sample:
        # One stream for all. Compose(seed=) would give each child the same seed, and so the same choices.
        python_rng = random.Random(draw.seed)
        for node in self.tree.nodes:
            node.set_random_state(draw.rng, python_rng)
        data: dict[str, Any] = {"image": sample.image, "boxes": sample.boxes, "draw": draw, "classes": self.classes}
        for node in self.tree.roots:
            data = node(**data)
        return replace(sample, image=data["image"], boxes=data["boxes"])
