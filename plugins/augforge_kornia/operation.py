"""One Kornia transform, applied so that no image's result depends on its batch."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import kornia.augmentation as K
import numpy as np
import torch
from torch import Tensor

from augforge.plugin import Batch, Boxes, Draw, OptionError, Place, UserError

# Parameters that hold for a whole batch. Images share a pass only if they drew the same ones.
BATCH_WIDE = ("order", "forward_input_shape", "ksize_factor", "idx")
NOT_DRAWN = ("batch_prob", "batch_idx", "forward_input_shape")


@dataclass(frozen=True)
class Choice:
    parameters: dict[str, Tensor]
    shared: Hashable


class Operation:
    def __init__(self, module: Any, chance: float, at: Place, ellipse: bool) -> None:
        self.module = module
        self.name = type(module).__name__
        self.chance = chance
        self.at = at
        self.ellipse = ellipse

    def check_boxes(self) -> None:
        if isinstance(self.module, K.IntensityAugmentationBase2D):
            return
        for key in ("padding_mode", "pad_mode"):
            mode = self.module.flags.get(key, "")
            if getattr(mode, "name", mode).lower() in ("reflect", "reflection", "circular"):
                raise OptionError(
                    "this mode reflects or wraps the picture at its border, which makes copies of objects "
                    "that have no box. Remove it.",
                    (*self.at, key),
                )

    def choose(self, image: Tensor, draw: Draw) -> Choice | None:
        """Draw one image's parameters, on the CPU, so that they are the same on every device."""
        seed = int(draw.rng.integers(2**63))
        if draw.rng.random() >= self.chance:
            return None
        torch.default_generator.manual_seed(seed)
        try:
            parameters = self.module.forward_parameters(torch.Size((1, *image.shape)))
        except ValueError as error:
            raise UserError(f"{self.name}: {error}") from error
        drawn = {key: value.squeeze(0).numpy() for key, value in parameters.items() if key not in NOT_DRAWN}
        draw.record(transform=self.name, **drawn)
        wide = [tuple(parameters[key].tolist()) for key in BATCH_WIDE if key in parameters]
        shapes = [value.shape for value in parameters.values()]
        return Choice(parameters, (image.shape, *wide, *shapes))

    def apply(self, batch: Batch, choices: Sequence[Choice]) -> Batch:
        assert isinstance(batch.images, Tensor)
        parameters = _joined([choice.parameters for choice in choices])
        try:
            images = self.module(batch.images, params=parameters).clamp(0, 1)
        except ValueError as error:
            raise UserError(f"{self.name}: {error}") from error
        if not any(batch.boxes):
            return Batch(images, batch.boxes)
        return Batch(images, self._follow(batch.boxes, parameters, batch.images, images))

    def _follow(
        self, boxes: Sequence[Boxes | None], parameters: dict[str, Tensor], before: Tensor, after: Tensor
    ) -> Sequence[Boxes | None]:
        height, width = after.shape[-2:]
        if isinstance(self.module, K.GeometricAugmentationBase2D):
            # Kornia's own box formats are a pixel off after a flip, or keep boxes that left the image.
            matrices = self.module.transform_matrix.cpu().numpy()
            return [
                each and each.warped(matrix, width, height, self.ellipse)
                for each, matrix in zip(boxes, matrices, strict=True)
            ]
        if isinstance(self.module, K.RandomErasing):
            masks = (self.module(torch.full_like(before, -1), params=parameters)[:, 0] >= 0).cpu().numpy()
            return [each and each.covered(mask) for each, mask in zip(boxes, masks, strict=True)]
        if isinstance(self.module, K.IntensityAugmentationBase2D):
            return boxes
        # A free-form warp: send each pixel's own coordinates through it.
        rows, columns = np.indices((height, width), np.float32) + np.float32(0.5)
        places = torch.from_numpy(np.stack([columns, rows, np.ones_like(rows)])).to(before.device)
        x, y, weight = self.module(places.expand_as(before), params=parameters).cpu().unbind(1)
        x, y = (torch.where(weight > 0.5, axis / weight, -1).numpy() for axis in (x, y))
        return [each and each.remapped(x[i], y[i]) for i, each in enumerate(boxes)]


def _joined(singles: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
    joined = {
        key: value.clone() if key in BATCH_WIDE else torch.cat([single[key] for single in singles])
        for key, value in singles[0].items()
    }
    joined["forward_input_shape"][0] = len(singles)
    if "batch_idx" in joined:  # each image was drawn as the first of its own batch
        joined["batch_idx"] = torch.arange(len(singles)).reshape(joined["batch_idx"].shape)
    return joined
