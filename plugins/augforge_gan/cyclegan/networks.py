"""Generators take pictures, their palettes, the wanted palettes and a source of noise. Critics give maps of scores."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.functional import avg_pool2d, interpolate, leaky_relu

from augforge_gan.cyclegan.palette import CODE, coloured, whitened, with_code
from augforge_gan.feature_critic import FeatureCritic
from augforge_gan.loop import normal

DIRECTIONS = ("to_target", "to_source")
NOISE = 4  # channels


class Residual(nn.Sequential):
    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features + super().forward(features)


def _normed(layer: Any) -> list[nn.Module]:
    return [layer, nn.InstanceNorm2d(layer.out_channels), nn.ReLU()]


def _published_start(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.normal_(layer.weight, 0, 0.02)


class PaperGenerator(nn.Module):
    """CycleGAN's ResNet, which sees the picture alone."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()

        def mirrored(inputs: int, outputs: int, kernel: int) -> nn.Conv2d:
            return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, padding_mode="reflect")

        deep = 4 * width
        self.layers = nn.Sequential(
            *_normed(mirrored(3, width, 7)),
            *_normed(nn.Conv2d(width, 2 * width, 3, 2, 1)),
            *_normed(nn.Conv2d(2 * width, deep, 3, 2, 1)),
            *(
                Residual(*_normed(mirrored(deep, deep, 3)), *_normed(mirrored(deep, deep, 3))[:2])
                for _ in range(blocks)
            ),
            *_normed(nn.ConvTranspose2d(deep, 2 * width, 3, 2, 1, 1)),
            *_normed(nn.ConvTranspose2d(2 * width, width, 3, 2, 1, 1)),
            mirrored(width, 3, 7),
        )
        _published_start(self)

    def forward(self, images: torch.Tensor, *_: Any) -> torch.Tensor:
        return self.layers(images).float().tanh()


class PaperCritic(nn.Module):
    """The 70x70 PatchGAN."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, width, 4, 2, 1), nn.LeakyReLU(0.2))
        for factor, stride in ((1, 2), (2, 2), (4, 1)):
            convolution = nn.Conv2d(factor * width, 2 * factor * width, 4, stride, 1)
            self.layers.extend([convolution, nn.InstanceNorm2d(2 * factor * width), nn.LeakyReLU(0.2)])
        self.layers.append(nn.Conv2d(8 * width, 1, 4, 1, 1))
        _published_start(self)

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        return [self.layers(images).float()]


def _variance_keeping_start(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, 0.2)


def _levelled(features: torch.Tensor) -> torch.Tensor:
    """Each pixel's channels at unit size, which keeps a training stable."""
    return features * (features.square().mean(1, keepdim=True) + 1e-3).rsqrt()


def _doubled(features: torch.Tensor) -> torch.Tensor:
    return interpolate(features, scale_factor=2, mode="bilinear")


class SmallGenerator(nn.Module):
    """Swaps the palette exactly, and in between learns what to keep of the picture and what to add.

    It normalises nothing across the picture, so a patch and a whole frame are treated alike.
    """

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        deep = 4 * width
        self.down = nn.ModuleList(nn.Conv2d(*pair, 4, 2, 1) for pair in pairwise([3, width, 2 * width, deep]))
        self.inlet = nn.Conv2d(deep + NOISE + CODE, deep, 1)
        closing = [nn.Conv2d(deep, deep, 3, 1, 1) for _ in range(blocks)]
        self.blocks = nn.Sequential(*(Residual(nn.Conv2d(deep, deep, 3, 1, 1), nn.LeakyReLU(0.2), e) for e in closing))
        self.narrow = nn.ModuleList(nn.Conv2d(2 * each, each, 3, 1, 1) for each in (2 * width, width))
        self.up = nn.ModuleList(nn.Conv2d(each + NOISE, each, 3, 1, 1) for each in (2 * width, width))
        self.outlet = nn.Conv2d(width, 5, 3, 1, 1)
        _variance_keeping_start(self)
        for layer in (*closing, self.outlet):
            nn.init.zeros_(layer.weight)

    def forward(
        self, images: torch.Tensor, given: torch.Tensor, wanted: torch.Tensor, rng: np.random.Generator
    ) -> torch.Tensor:
        def noisy(features: torch.Tensor) -> torch.Tensor:
            noise = normal(rng, (len(features), *features.shape[2:], NOISE), features.device)
            return torch.cat([features, noise.permute(0, 3, 1, 2).to(features.dtype)], 1)

        levels = [plain := whitened(images, given)]
        for layer in self.down:
            levels.append(leaky_relu(layer(levels[-1]), 0.2))
        features = self.blocks(leaky_relu(self.inlet(with_code(noisy(levels[3]), wanted)), 0.2))
        for narrow, up, skip in zip(self.narrow, self.up, levels[2:0:-1], strict=True):
            features = _doubled(narrow(_levelled(features))) + skip
            features = leaky_relu(_levelled(up(noisy(features))), 0.2)
        chosen = _doubled(self.outlet(features).float().tanh())
        added, keep_shading, keep_detail = 3 * chosen[:, :3], 1 + chosen[:, 3:4], 1 + chosen[:, 4:]
        shading = interpolate(avg_pool2d(plain, 8), scale_factor=8, mode="bilinear")
        return coloured(keep_shading * shading + keep_detail * (plain - shading) + added, wanted)


def generators(settings: Mapping[str, Any]) -> nn.ModuleDict:
    kind = PaperGenerator if settings["preset"] == "paper" else SmallGenerator
    return nn.ModuleDict({name: kind(settings["width"], settings["blocks"]) for name in DIRECTIONS})


def critics(settings: Mapping[str, Any]) -> nn.ModuleDict:
    kind = PaperCritic if settings["preset"] == "paper" else FeatureCritic
    return nn.ModuleDict({name: kind(settings["width"]) for name in DIRECTIONS})
