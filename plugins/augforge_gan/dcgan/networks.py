"""The networks, at any size. With no condition, Generator and Discriminator are PGAN's."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn.functional import avg_pool2d, interpolate, leaky_relu

from augforge_gan.feature_discriminator import FeatureDiscriminator

LATENT = 100
THUMBNAIL = 16
TEXTURE_GRADIENT = 0.3  # scales the texture's gradient, which is some 30 times the layout's
ENLARGE_UP_TO = 64  # px. The pretrained features would overlook the finest detail of so small a picture
PROJECTION_LENGTH = 6  # a longer condition is scaled down to have the norm of one this long


def _widths(size: int, width: int) -> list[int]:
    """From the layer next to the picture to the one of 4x4."""
    return [width * min(2**level, 8) for level in range(size.bit_length() - 3)]


def _initialise(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.normal_(layer.weight, 0, 0.02)
        elif isinstance(layer, nn.Linear):
            nn.init.zeros_(layer.weight)


class FiLM(nn.Linear):
    """Feature-wise linear modulation (Perez et al., 2018): the condition scales and shifts every channel."""

    def __init__(self, conditions: int, channels: int) -> None:
        super().__init__(conditions, 2 * channels, bias=False)

    def forward(self, features: torch.Tensor, condition: torch.Tensor) -> torch.Tensor:  # type: ignore[override]
        scale, shift = super().forward(condition)[..., None, None].chunk(2, 1)
        return torch.addcmul(shift, features, 1 + scale)


class Generator(nn.Module):
    """Conditioned by FiLM. Appended to the 100 latent values, the condition would be drowned out."""

    latent_size = LATENT

    def __init__(self, size: int, width: int, conditions: int) -> None:
        super().__init__()
        widths = _widths(size, width)[::-1]
        self.layers = nn.ModuleList([nn.ConvTranspose2d(LATENT, widths[0], 4, 1, 0, bias=False)])
        self.layers.extend(nn.ConvTranspose2d(*pair, 4, 2, 1, bias=False) for pair in pairwise([*widths, 3]))
        self.norms = nn.ModuleList(map(nn.BatchNorm2d, widths))
        # Stored fits hold the FiLM layers' weights under this name.
        self.steering = nn.ModuleList(FiLM(conditions, each) for each in widths if conditions)
        _initialise(self)

    def forward(self, latent: torch.Tensor, condition: torch.Tensor) -> torch.Tensor:
        features = latent[..., None, None]
        for index, norm in enumerate(self.norms):
            features = norm(self.layers[index](features).contiguous(memory_format=torch.channels_last))
            if self.steering:
                features = self.steering[index](features, condition)
            features = features.relu()
        return self.layers[-1](features).float().tanh()


class Discriminator(nn.Module):
    """Gives logits: the published sigmoid is part of the loss. It is conditioned by projection."""

    def __init__(self, size: int, width: int, conditions: int) -> None:
        super().__init__()
        widths = _widths(size, width)
        self.layers = nn.ModuleList(nn.Conv2d(*pair, 4, 2, 1, bias=False) for pair in pairwise([3, *widths]))
        self.norms = nn.ModuleList(
            nn.BatchNorm2d(each) if index else nn.Identity() for index, each in enumerate(widths)
        )
        self.head = nn.Conv2d(widths[-1], 1, 4, 1, 0, bias=False)
        self.projection = nn.Linear(conditions, widths[-1], bias=False) if conditions else None
        _initialise(self)

    def forward(self, images: torch.Tensor, condition: torch.Tensor) -> list[torch.Tensor]:
        for layer, norm in zip(self.layers, self.norms, strict=True):
            images = leaky_relu(norm(layer(images)), 0.2)
        logits = self.head(images).flatten().float()
        if self.projection:
            logits = logits + (self.projection(condition) * images.float().sum((2, 3))).sum(1)
        return [logits]


class SmallDiscriminator(nn.Module):
    """Scores texture on pretrained features, and layout on a thumbnail. With features alone, layouts collapse."""

    def __init__(self, width: int, conditions: int) -> None:
        super().__init__()
        self.texture, self.layout = (
            FeatureDiscriminator(width, conditions, 4),
            Discriminator(THUMBNAIL, width, conditions),
        )

    def forward(self, images: torch.Tensor, condition: torch.Tensor) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        """The logits, and the pretrained features."""
        size, condition = images.shape[2], condition / max(1, condition.shape[1] / PROJECTION_LENGTH) ** 0.5
        damped = torch.lerp(images.detach(), images, TEXTURE_GRADIENT)
        levels = self.texture.features(
            interpolate(damped, 2 * size, mode="bilinear") if size <= ENLARGE_UP_TO else damped
        )
        return [
            *self.texture.scores(levels, condition),
            *self.layout(avg_pool2d(images, size // THUMBNAIL), condition),
        ], levels
