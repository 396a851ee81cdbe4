"""The `torchvision` step."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torchvision import tv_tensors
from torchvision.transforms import v2

from augforge.plugin import (
    Draw,
    OptionError,
    Options,
    Sample,
    Transform,
    UserError,
    check_arguments,
    named_item,
    suggest,
)

# The others need a batch or code, leave 8-bit pictures, or move or hide pixels without telling the boxes.
PHOTOMETRIC = """ColorJitter GaussianBlur JPEG RandomAdjustSharpness RandomAutocontrast RandomChannelPermutation
RandomEqualize RandomGrayscale RandomInvert RandomPhotometricDistort RandomPosterize RandomSolarize"""
GEOMETRIC = """CenterCrop Pad RandomAffine RandomCrop RandomHorizontalFlip RandomPerspective RandomResize
RandomResizedCrop RandomRotation RandomShortestSize RandomVerticalFlip RandomZoomOut Resize ScaleJitter"""
NAMES = [*PHOTOMETRIC.split(), *GEOMETRIC.split()]


class TorchvisionOptions(Options):
    transforms: list[Any] = Field(min_length=1)
    """Transforms from torchvision.transforms.v2 by name, in order, each with its own arguments."""


class Torchvision(Transform):
    """torchvision's v2 transforms by name."""

    Options = TorchvisionOptions
    libraries = ("torchvision",)
    example = {"transforms": [{"RandomHorizontalFlip": {"p": 0.5}}, {"RandomAffine": {"degrees": 15}}]}

    def __init__(self, options: TorchvisionOptions) -> None:
        super().__init__(options)
        self.transforms = [_build(item, ("transforms", index)) for index, item in enumerate(options.transforms)]

    def check_boxes(self) -> None:
        for index, transform in enumerate(self.transforms):
            if getattr(transform, "padding_mode", "") in ("reflect", "symmetric"):
                raise OptionError("a reflected border shows objects that have no box.", ("transforms", index))

    def apply(self, sample: Sample, draw: Draw) -> Sample:
        image, boxes = tv_tensors.Image(torch.tensor(sample.image).permute(2, 0, 1)), sample.boxes
        with draw.seeded_torch():  # torchvision draws from the global generator
            for transform in self.transforms:
                corners = torch.tensor(boxes.xyxy if boxes else np.empty((0, 4)), dtype=torch.float32)
                # Unclamped, so that augforge can tell how much of an object is cut off.
                given = tv_tensors.BoundingBoxes(
                    corners, format="XYXY", canvas_size=image.shape[1:], clamping_mode=None
                )
                try:
                    image, moved = transform(image, given)
                except ValueError as error:
                    raise UserError(f"{type(transform).__name__}: {error}") from error
                # Clipped at once, or a later pad would uncover what a crop has cut.
                if boxes and type(transform).__name__ in GEOMETRIC.split():  # `moved` leaves shapes behind
                    boxes = boxes.moved(moved.numpy()).clipped(image.shape[2], image.shape[1])
                draw.record(transform=type(transform).__name__)
        return replace(sample, image=image.permute(1, 2, 0).contiguous().numpy(), boxes=boxes)


def _build(item: object, at: tuple[str | int, ...]) -> Any:
    name, arguments = named_item(item, at)
    if name not in NAMES:
        raise OptionError(f'"{name}" is not a transform that this step offers.{suggest(name, NAMES)}', at)
    check_arguments(kind := getattr(v2, name), arguments, (*at, name))
    try:
        return kind(**arguments)
    except (TypeError, ValueError) as error:
        raise OptionError(f"{name} rejects these arguments: {error}", (*at, name)) from error
