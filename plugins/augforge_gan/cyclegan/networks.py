"""The CycleGAN's networks.

A generator takes images, their colours, the target's colours and a source of noise.
A discriminator gives maps of scores.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.functional import avg_pool2d, interpolate, leaky_relu

from augforge_gan.cyclegan.colour_stats import COLOUR_PLANES, Colours, recolour, whiten, with_colour_planes
from augforge_gan.cyclegan.options import FitSettings
from augforge_gan.feature_discriminator import FeatureDiscriminator
from augforge_gan.trainer import normal

NOISE_CHANNELS = 4


class Residual(nn.Sequential):
    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features + super().forward(features)


def _with_norm_and_relu(layer: Any) -> list[nn.Module]:
    return [layer, nn.InstanceNorm2d(layer.out_channels), nn.ReLU()]


def _init_normal(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.normal_(layer.weight, 0, 0.02)


class PaperGenerator(nn.Module):
    """CycleGAN's ResNet, which sees the picture alone."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()

        def reflect_conv(inputs: int, outputs: int, kernel: int) -> nn.Conv2d:
            return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, padding_mode="reflect")

        deep = 4 * width
        self.layers = nn.Sequential(
            *_with_norm_and_relu(reflect_conv(3, width, 7)),
            *_with_norm_and_relu(nn.Conv2d(width, 2 * width, 3, 2, 1)),
            *_with_norm_and_relu(nn.Conv2d(2 * width, deep, 3, 2, 1)),
            *(
                Residual(
                    *_with_norm_and_relu(reflect_conv(deep, deep, 3)),
                    *_with_norm_and_relu(reflect_conv(deep, deep, 3))[:2],
                )
                for _ in range(blocks)
            ),
            *_with_norm_and_relu(nn.ConvTranspose2d(deep, 2 * width, 3, 2, 1, 1)),
            *_with_norm_and_relu(nn.ConvTranspose2d(2 * width, width, 3, 2, 1, 1)),
            reflect_conv(width, 3, 7),
        )
        _init_normal(self)

    def forward(self, images: torch.Tensor, *_: Any) -> torch.Tensor:
        return self.layers(images).float().tanh()


class PaperDiscriminator(nn.Module):
    """The 70x70 PatchGAN."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, width, 4, 2, 1), nn.LeakyReLU(0.2))
        for factor, stride in ((1, 2), (2, 2), (4, 1)):
            convolution = nn.Conv2d(factor * width, 2 * factor * width, 4, stride, 1)
            self.layers.extend([convolution, nn.InstanceNorm2d(2 * factor * width), nn.LeakyReLU(0.2)])
        self.layers.append(nn.Conv2d(8 * width, 1, 4, 1, 1))
        _init_normal(self)

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        return [self.layers(images).float()]


def _init_kaiming(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, 0.2)


def _pixel_norm(features: torch.Tensor) -> torch.Tensor:
    """Scales each pixel's feature vector to unit RMS, which keeps a training stable."""
    return features * (features.square().mean(1, keepdim=True) + 1e-3).rsqrt()


def _upsample(features: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    return interpolate(features, like.shape[2:], mode="bilinear")


class SmallGenerator(nn.Module):
    """A U-Net between whitening and recolouring. It predicts a residual, and gains for low and high frequencies.

    It normalises nothing across the picture, so a patch and a whole frame are treated alike.
    """

    def __init__(self, width: int, blocks: int, depth: int) -> None:
        super().__init__()
        self.widths = widths = [width * min(2**level, 4) for level in range(depth)]
        deep = widths[-1]
        # Stored fits hold these attribute names. inlet feeds the residual blocks, and narrow lowers the channels.
        self.down = nn.ModuleList(nn.Conv2d(*pair, 4, 2, 1) for pair in pairwise([3, *widths]))
        self.inlet = nn.Conv2d(deep + NOISE_CHANNELS + COLOUR_PLANES, deep, 1)
        last_convs = [nn.Conv2d(deep, deep, 3, 1, 1) for _ in range(blocks)]
        self.blocks = nn.Sequential(
            *(Residual(nn.Conv2d(deep, deep, 3, 1, 1), nn.LeakyReLU(0.2), last) for last in last_convs)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(*pair, 3, 1, 1) for pair in pairwise(widths[::-1]))
        self.up = nn.ModuleList(nn.Conv2d(each + NOISE_CHANNELS, each, 3, 1, 1) for each in widths[-2::-1])
        self.outlet = nn.Conv2d(width, 5, 3, 1, 1)
        _init_kaiming(self)
        for layer in (*last_convs, self.outlet):
            nn.init.zeros_(layer.weight)

    def encode(self, images: torch.Tensor, colours: Colours) -> list[torch.Tensor]:
        """The whitened images, and their features at each scale."""
        levels = [whiten(images, colours)]
        for layer in self.down:
            levels.append(leaky_relu(layer(levels[-1]), 0.2))
        return levels

    def forward(self, images: torch.Tensor, own: Colours, target: Colours, rng: np.random.Generator) -> torch.Tensor:
        def with_noise(features: torch.Tensor) -> torch.Tensor:
            noise = normal(rng, (len(features), *features.shape[2:], NOISE_CHANNELS), features.device)
            return torch.cat([features, noise.permute(0, 3, 1, 2).to(features.dtype)], 1)

        whitened, *skips, deepest = self.encode(images, own)
        features = self.blocks(leaky_relu(self.inlet(with_colour_planes(with_noise(deepest), target)), 0.2))
        for narrow, up, skip in zip(self.narrow, self.up, skips[::-1], strict=True):
            features = _upsample(narrow(_pixel_norm(features)), skip) + skip
            features = leaky_relu(_pixel_norm(up(with_noise(features))), 0.2)
        outputs = _upsample(self.outlet(features).float().tanh(), whitened)
        added, low_gain, high_gain = 3 * outputs[:, :3], 1 + outputs[:, 3:4], 1 + outputs[:, 4:]
        low_pass = _upsample(avg_pool2d(whitened, 8), whitened)
        return recolour(low_gain * low_pass + high_gain * (whitened - low_pass) + added, target)


def generators(settings: FitSettings) -> nn.ModuleDict:
    def one() -> nn.Module:
        shape = settings.width, settings.blocks
        return PaperGenerator(*shape) if settings.preset == "paper" else SmallGenerator(*shape, settings.depth)

    return nn.ModuleDict({name: one() for name in settings.directions})


def discriminators(settings: FitSettings) -> nn.ModuleDict:
    kind = PaperDiscriminator if settings.preset == "paper" else FeatureDiscriminator
    return nn.ModuleDict({name: kind(settings.width) for name in settings.directions})
