"""The `kornia` step. It imports torch only when it works, so that `plugins` and `schema` are quick."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from augforge.plugin import Batch, BatchTransform, Draw, Options, Workload

TRANSFORM_S = 0.03  # a megapixel


class KorniaOptions(Options):
    transforms: list[Any] = Field(min_length=1)
    """Transforms from kornia.augmentation by name, in order, each with Kornia's own arguments."""
    rotate_method: Literal["ellipse", "largest_box"] = "ellipse"
    """What a rotated box holds: the old box's inscribed ellipse, or its corners."""


class Kornia(BatchTransform):
    """Kornia's 2D transforms by name, in batches on CUDA, MPS or the CPU."""

    Options = KorniaOptions
    libraries = ("kornia", "torch")
    example = {"transforms": [{"RandomRotation": {"degrees": 15}}, {"RandomGaussianNoise": {"std": 0.02}}]}

    def __init__(self, options: KorniaOptions) -> None:
        from augforge_kornia.catalogue import build
        from augforge_kornia.operation import Operation

        super().__init__(options)
        self.operations = [
            Operation(*build(item, ("transforms", index)), ellipse=options.rotate_method == "ellipse")
            for index, item in enumerate(options.transforms)
        ]

    def output_seconds(self, workload: Workload) -> float:
        return len(self.operations) * workload.megapixels * TRANSFORM_S

    def check_boxes(self) -> None:
        for operation in self.operations:
            operation.check_boxes()

    def mirrors(self) -> bool:
        return any(each.chance and each.name.endswith("Flip") for each in self.operations)

    def apply(self, batch: Batch, draws: Sequence[Draw]) -> Batch:
        import torch

        images, boxes = list(batch.images), list(batch.boxes)
        device = images[0].device
        # All the images as one tensor, for as long as that is up to date. Stacking them again would copy them.
        whole = batch.images if isinstance(batch.images, torch.Tensor) else None
        # Kornia draws from torch's global generator, so it is seeded for each image and then put back.
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            for operation in self.operations:
                groups, choices = defaultdict(list), {}
                for index, draw in enumerate(draws):
                    if choice := operation.draw_parameters(images[index], draw):
                        choices[index] = choice
                        groups[choice.batch_key].append(index)
                for members in groups.values():
                    everyone = len(members) == len(images)
                    stacked = whole if everyone and whole is not None else torch.stack([images[i] for i in members])
                    group = operation.apply(Batch(stacked, [boxes[i] for i in members]), [choices[i] for i in members])
                    whole = group.images if everyone and isinstance(group.images, torch.Tensor) else None
                    for position, index in enumerate(members):
                        images[index], boxes[index] = group.images[position], group.boxes[position]
        if whole is None and len({image.shape for image in images}) == 1:
            whole = torch.stack(images)  # to leave the device in one copy
        return Batch(images if whole is None else whole, boxes)
