"""Frozen DINOv2 features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from augforge.plugin import has_bf16, imagenet_normalised, timm_network

PATCH = 14
WIDTH = 384
LAYERS = (2, 5, 8, 11)
BATCH = 16


class AttentionByHead(nn.Module):
    """On a CPU with bf16, plain matrix products for one head at a time are twice as fast as PyTorch's fused kernel."""

    def __init__(self, fused: Any) -> None:
        super().__init__()
        self.qkv, self.proj, self.heads, self.scale = fused.qkv, fused.proj, fused.num_heads, fused.scale

    def forward(self, tokens: Tensor, **_: object) -> Tensor:
        heads = self.qkv(tokens).unflatten(2, (3, self.heads, -1)).permute(3, 2, 0, 1, 4).contiguous()
        outputs = [(query * self.scale @ key.mT).softmax(2) @ value for query, key, value in heads]
        return self.proj(torch.cat(outputs, dim=2))


class Backbone:
    def __init__(self, repository: str, device: str) -> None:
        self.device, self.dtype = device, torch.bfloat16 if has_bf16(device) else torch.float32
        self.network = timm_network(repository, dynamic_img_size=True).to(device, self.dtype)
        if (device, self.dtype) == ("cpu", torch.bfloat16):
            for block in self.network.blocks:
                block.attn = AttentionByHead(block.attn)

    @torch.no_grad()
    def __call__(self, images: Sequence[np.ndarray]) -> Tensor:
        """(N, rows, columns, layers * WIDTH) for RGB images of one size. They are bf16, since a fit keeps them all."""
        parts = []
        for batch in torch.from_numpy(np.stack(images)).split(BATCH):
            pixels = imagenet_normalised(batch.to(self.device).permute(0, 3, 1, 2) / 255).to(self.dtype)
            maps = self.network.forward_intermediates(pixels, indices=LAYERS, norm=True, intermediates_only=True)
            parts.append(torch.cat([each.permute(0, 2, 3, 1) for each in maps], dim=3).bfloat16())
        return torch.cat(parts)
