"""The small preset's generator, after FastGAN (Liu et al., 2021)."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn.functional import avg_pool2d, conv_transpose2d, interpolate, leaky_relu, pad

from augforge_gan.dcgan.networks import FiLM

LATENT, STYLE = 64, 128
LATENT_GAIN = 0.3  # so that the condition leads
WIDTHS = (8, 6, 4, 2, 1, 1 / 2, 1 / 4)  # times `width`, from 4 px up
EXCITATION_GAP = 3  # levels


class Upsample(nn.Module):
    """Nearest-neighbour upsampling and a 3x3 convolution, which leave no checkerboard, as one cheaper operation."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.02 * torch.randn(inputs, outputs, 3, 3))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        padded = pad(self.weight, [1] * 4)
        rows = padded[..., 1:, :] + padded[..., :-1, :]
        doubled = conv_transpose2d(features, (rows[..., 1:] + rows[..., :-1]) / 2, None, 2, 1)
        return doubled.contiguous(memory_format=torch.channels_last)


class SkipLayerExcitation(nn.Sequential):
    """Gains for a fine level's channels, from a coarse level."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__(nn.Flatten(), nn.Linear(16 * coarse, fine), nn.SiLU(), nn.Linear(fine, fine), nn.Sigmoid())

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return super().forward(avg_pool2d(features, features.shape[2] // 4))[..., None, None]


class SmallGenerator(nn.Module):
    """`latent` holds all its randomness: a vector, and then a map of noise for each of the middle levels."""

    def __init__(self, size: int, width: int, conditions: int) -> None:
        super().__init__()
        shares = WIDTHS[: size.bit_length() - 2]
        widths = [max(4, round(width * share)) for share in (*shares[:-1], shares[-1] * 2 / 3)]
        self.noisy = range(2, len(widths) - 1)
        self.latent_parts = [LATENT, *((4 << level) ** 2 for level in self.noisy)]
        self.latent_size = sum(self.latent_parts)
        self.mapping = nn.Linear(LATENT + conditions, STYLE)
        self.inlet = nn.Linear(STYLE + LATENT, 16 * widths[0])
        self.up = nn.ModuleList(Upsample(*pair) for pair in pairwise(widths))
        self.norms = nn.ModuleList(map(nn.BatchNorm2d, widths))
        self.noise_gains = nn.ParameterList(torch.zeros(widths[level], 1, 1) for level in self.noisy)
        self.films = nn.ModuleList(FiLM(STYLE, each) for each in widths[:-1])
        self.excitations = nn.ModuleList(map(SkipLayerExcitation, widths, widths[EXCITATION_GAP:], strict=False))
        self.fine_rgb, self.coarse_rgb = nn.Conv2d(widths[-1], 3, 3, 1, 1), nn.Conv2d(widths[-3], 3, 1)
        for film in self.films:
            nn.init.zeros_(film.get_parameter("weight"))
        for layer in (self.fine_rgb, self.coarse_rgb):
            nn.init.normal_(layer.weight, 0, 0.02)

    def forward(self, latent: torch.Tensor, condition: torch.Tensor) -> torch.Tensor:
        vector, *maps = latent.split(self.latent_parts, 1)
        style = leaky_relu(self.mapping(torch.cat([LATENT_GAIN * vector, condition], 1)), 0.2)
        features = self.inlet(torch.cat([style, LATENT_GAIN * vector], 1)).unflatten(1, (4, 4, -1)).permute(0, 3, 1, 2)
        noise = dict(zip(self.noisy, zip(maps, self.noise_gains, strict=True), strict=True))
        levels: list[torch.Tensor] = []
        for level, norm in enumerate(self.norms):
            features = norm(self.up[level - 1](features) if level else features)
            if level in noise:
                values, gains = (each.to(features.dtype) for each in noise[level])
                features = torch.addcmul(features, values.unflatten(1, (1, *features.shape[2:])), gains)
            if level < len(self.films):
                features = self.films[level](features, style)
            features = leaky_relu(features, 0.2)
            if (coarse := level - EXCITATION_GAP) >= 0:
                features = features * self.excitations[coarse](levels[coarse])
            levels.append(features)
        coarse_picture = interpolate(self.coarse_rgb(levels[-3]).float(), scale_factor=4, mode="bilinear")
        return (self.fine_rgb(features).float() + coarse_picture).tanh()
