"""One Kornia transform, applied so that no image's result depends on its batch."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import kornia.augmentation as K
import numpy as np
import torch
from kornia.core.exceptions import BaseError
from kornia.filters import get_motion_kernel2d
from torch import Tensor

from augforge.plugin import Batch, Boxes, Draw, OptionError, Place, UserError

# Parameters that hold for a whole batch. Images share a pass only if they drew the same ones.
BATCH_WIDE = ("order", "forward_input_shape", "ksize_factor", "idx")
NOT_DRAWN = ("batch_prob", "batch_idx", "forward_input_shape")
# What Kornia raises for arguments that do not suit an image.
LIBRARY_ERRORS = (ValueError, AssertionError, BaseError)


@dataclass(frozen=True)
class DrawnParameters:
    """One image's parameters. Images with equal `batch_key`s can share a pass."""

    parameters: dict[str, Tensor]
    batch_key: Hashable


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

    def draw_parameters(self, image: Tensor, draw: Draw) -> DrawnParameters | None:
        """Draw one image's parameters, on the CPU, so that they are the same on every device."""
        seed = int(draw.rng.integers(2**63))
        if draw.rng.random() >= self.chance:
            return None
        torch.default_generator.manual_seed(seed)
        try:
            parameters = self.module.forward_parameters(torch.Size((1, *image.shape)))
        except LIBRARY_ERRORS as error:
            raise self._unsuitable(image, error) from error
        drawn = {key: value.squeeze(0).numpy() for key, value in parameters.items() if key not in NOT_DRAWN}
        draw.record(transform=self.name, **drawn)
        wide = [tuple(parameters[key].tolist()) for key in BATCH_WIDE if key in parameters]
        shapes = [value.shape for value in parameters.values()]
        return DrawnParameters(parameters, (image.shape, *wide, *shapes))

    def apply(self, batch: Batch, choices: Sequence[DrawnParameters]) -> Batch:
        assert isinstance(batch.images, Tensor)
        parameters = _concatenated([choice.parameters for choice in choices])
        try:
            images = self.module(batch.images, params=parameters).clamp(0, 1)
        except LIBRARY_ERRORS as error:
            raise self._unsuitable(batch.images, error) from error
        if not any(batch.boxes):
            return Batch(images, batch.boxes)
        return Batch(images, self._moved_boxes(batch.boxes, parameters, batch.images, images))

    def _unsuitable(self, images: Tensor, error: Exception) -> UserError:
        height, width = images.shape[-2:]
        if isinstance(self.module, K.CenterCrop):
            crop_height, crop_width = self.module.size
            return UserError(
                f"{self.name}: the crop of {crop_width}×{crop_height} px does not fit in an image of "
                f"{width}×{height} px. Lower `size`, or put a Resize first."
            )
        return UserError(f"{self.name}, on an image of {width}×{height} px: {error}")

    def _moved_boxes(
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
        if isinstance(self.module, K.RandomMotionBlur):
            matrices = _motion_blur_translations(parameters, self.module.flags["resample"].name.lower())
            return [
                each.warped(matrix, width, height) if each and matrix[:2, 2].any() else each
                for each, matrix in zip(boxes, matrices, strict=True)
            ]
        if isinstance(self.module, K.RandomBoxBlur):  # a kernel with an even side has no middle pixel
            matrix = np.eye(3)
            matrix[1::-1, 2] = (np.array(self.module.flags["kernel_size"]) % 2 - 1) / 2
            return [each.warped(matrix, width, height) if each and matrix[:2, 2].any() else each for each in boxes]
        if isinstance(self.module, K.IntensityAugmentationBase2D):
            return boxes
        # A free-form warp: send each pixel's own coordinates through it.
        rows, columns = np.indices((height, width), np.float32) + np.float32(0.5)
        coordinates = torch.from_numpy(np.stack([columns, rows, np.ones_like(rows)])).to(before.device)
        x, y, weight = self.module(coordinates.expand_as(before), params=parameters).cpu().unbind(1)
        x, y = (torch.where(weight > 0.5, axis / weight, -1).numpy() for axis in (x, y))
        return [each and each.remapped(x[i], y[i]) for i, each in enumerate(boxes)]


def _motion_blur_translations(parameters: dict[str, Tensor], mode: str) -> np.ndarray:
    """A 3x3 matrix for each image. `direction` weights one end of the kernel, which moves the image the other way."""
    size = int(parameters["ksize_factor"][0])
    kernels = get_motion_kernel2d(size, parameters["angle_factor"], parameters["direction_factor"], mode).cpu().numpy()
    offsets = np.arange(size) - size // 2
    matrices = np.tile(np.eye(3), (len(kernels), 1, 1))
    matrices[:, :2, 2] = -np.column_stack([kernels.sum(axis=1) @ offsets, kernels.sum(axis=2) @ offsets]).round(3)
    return matrices


def _concatenated(singles: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
    joined = {
        key: value.clone() if key in BATCH_WIDE else torch.cat([single[key] for single in singles])
        for key, value in singles[0].items()
    }
    joined["forward_input_shape"][0] = len(singles)
    if "batch_idx" in joined:  # each image was drawn as the first of its own batch
        joined["batch_idx"] = torch.arange(len(singles)).reshape(joined["batch_idx"].shape)
    return joined
