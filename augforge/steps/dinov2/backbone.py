"""Frozen DINOv2 features."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from augforge.plugin import has_bf16, imagenet_normalised, timm_network

PATCH = 14
WIDTH = 384
LAYERS = (2, 5, 8, 11)
BATCH = 16


class Backbone:
    def __init__(self, repository: str, device: str) -> None:
        self.device, self.dtype = device, torch.bfloat16 if has_bf16(device) else torch.float32
        self.network = timm_network(repository, dynamic_img_size=True).to(device, self.dtype)

    @torch.no_grad()
    def __call__(self, images: Sequence[np.ndarray]) -> Tensor:
        """(N, rows, columns, layers * WIDTH) for RGB images of one size. They are bf16, since a fit keeps them all."""
        parts = []
        for batch in torch.from_numpy(np.stack(images)).split(BATCH):
            pixels = imagenet_normalised(batch.to(self.device).permute(0, 3, 1, 2) / 255).to(self.dtype)
            maps = self.network.forward_intermediates(pixels, indices=LAYERS, norm=True, intermediates_only=True)
            parts.append(torch.cat([each.permute(0, 2, 3, 1) for each in maps], dim=3).bfloat16())
        return torch.cat(parts)
