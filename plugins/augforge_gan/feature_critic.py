"""The small presets' critic: heads on frozen ImageNet features, as in Projected GAN (Sauer et al., 2021).

In the few thousand steps that a CPU affords, a critic that starts from scratch stays close to guessing.
"""

import logging
from pathlib import Path

import torch
from torch import nn

from augforge.plugin import hub_weights

BACKBONE = "timm/mobilenetv3_large_100.ra_in1k"
STAGES = 5  # down to a sixteenth of the picture's side


def backbone_weights() -> Path:
    return hub_weights(BACKBONE)


class FullPrecision(nn.Sequential):
    def forward(self, features: torch.Tensor) -> torch.Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return super().forward(features.float()).to(features.dtype)


class FeatureCritic(nn.Module):
    """Gives a map of scores at each of three scales. A condition enters by projection."""

    def __init__(self, width: int, conditions: int = 0) -> None:
        import timm

        super().__init__()
        logging.getLogger("timm").setLevel(logging.ERROR)  # it remarks on the unused classifier's weights
        settings = {"pretrained_cfg_overlay": {"file": str(backbone_weights())}, "out_indices": (1, 2, 3)}
        backbone = timm.create_model(BACKBONE.removeprefix("timm/"), pretrained=True, features_only=True, **settings)
        backbone.blocks = backbone.blocks[:STAGES]
        for stage in backbone.blocks:  # a CPU has no fast bf16 gradient for a strided depthwise convolution
            stage[0].conv_dw = FullPrecision(stage[0].conv_dw)
        self.backbone = backbone.eval().requires_grad_(False)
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
