"""The small presets' discriminator: heads on frozen ImageNet features, as in Projected GAN (Sauer et al., 2021).

In the few thousand steps that a CPU affords, a discriminator that starts from scratch stays close to guessing.
"""

from pathlib import Path

import torch
from torch import nn

from augforge.plugin import hub_weights, timm_network

BACKBONE = "timm/mobilenetv3_large_100.ra_in1k"
TAPS = (1, 24), (2, 40), (4, 112), (5, 160)  # the stages whose outputs are scored, and their channels


def backbone_weights() -> Path:
    return hub_weights(BACKBONE)


class FeatureDiscriminator(nn.Module):
    """Gives a map of scores at each of its scales. It is conditioned by projection (Miyato and Koyama, 2018)."""

    def __init__(self, width: int, conditions: int = 0, scales: int = 3) -> None:
        super().__init__()
        backbone = timm_network(BACKBONE, features_only=True)
        backbone.blocks, self.taps = backbone.blocks[: TAPS[scales - 1][0] + 1], dict(TAPS[:scales])
        self.backbone = backbone.requires_grad_(False)
        self.heads = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(channels, 2 * width, 3, 2 if index < scales - 1 else 1, 1),
                nn.GroupNorm(2, 2 * width),
                nn.LeakyReLU(0.2),
                nn.Conv2d(2 * width, 2 * width, 3, 1, 1),
                nn.LeakyReLU(0.2),
                nn.Conv2d(2 * width, 1 + conditions, 1),
            )
            for index, channels in enumerate(self.taps.values())
        )

    def features(self, images: torch.Tensor) -> list[torch.Tensor]:
        network, levels = self.backbone, []
        features = network.act1(network.bn1(network.conv_stem(2.2 * images + 0.2)))  # about ImageNet's scaling
        for index, stage in enumerate(network.blocks):
            features = stage(features)
            levels += [features] * (index in self.taps)
        return levels

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        return self.scores(self.features(images))

    def scores(self, levels: list[torch.Tensor], condition: torch.Tensor | None = None) -> list[torch.Tensor]:
        maps = [head(level).float() for head, level in zip(self.heads, levels, strict=True)]
        if condition is None:
            return maps
        return [each[:, :1] + (each[:, 1:] * condition[..., None, None]).sum(1, keepdim=True) for each in maps]
