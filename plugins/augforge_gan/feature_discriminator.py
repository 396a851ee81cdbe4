"""The small presets' discriminator: heads on frozen ImageNet features, as in Projected GAN (Sauer et al., 2021).

In the few thousand steps that a CPU affords, a discriminator that starts from scratch stays close to guessing.
"""

from pathlib import Path

import torch
from torch import nn

from augforge.plugin import hub_weights, timm_network

BACKBONE = "timm/mobilenetv3_large_100.ra_in1k"
STAGES = 5  # down to a sixteenth of the picture's side


def backbone_weights() -> Path:
    return hub_weights(BACKBONE)


class FeatureDiscriminator(nn.Module):
    """Gives a map of scores at each of three scales. It is conditioned by projection (Miyato and Koyama, 2018)."""

    def __init__(self, width: int, conditions: int = 0) -> None:
        super().__init__()
        backbone = timm_network(BACKBONE, features_only=True, out_indices=(1, 2, 3))
        backbone.blocks = backbone.blocks[:STAGES]
        self.backbone = backbone.requires_grad_(False)
        self.heads = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(channels, 2 * width, 3, stride, 1),
                nn.GroupNorm(2, 2 * width),
                nn.LeakyReLU(0.2),
                nn.Conv2d(2 * width, 2 * width, 3, 1, 1),
                nn.LeakyReLU(0.2),
                nn.Conv2d(2 * width, 1 + conditions, 1),
            )
            for channels, stride in zip(backbone.feature_info.channels(), (2, 2, 1), strict=True)
        )

    def forward(self, images: torch.Tensor, condition: torch.Tensor | None = None) -> list[torch.Tensor]:
        levels = self.backbone(2.2 * images + 0.2)  # about ImageNet's scaling
        maps = [head(level).float() for head, level in zip(self.heads, levels, strict=True)]
        if condition is None:
            return maps
        return [each[:, :1] + (each[:, 1:] * condition[..., None, None]).sum(1, keepdim=True) for each in maps]
