"""The whitening and colouring transform, on RGB.

An image's colour statistics are a matrix of three rows. Its first columns are a light map: the mean colour of each cell
of a square grid, which holds the water's tint and how it fades across the frame. The last three are the square root of
the covariance of what is left.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch.nn.functional import interpolate

# So that whitening does not amplify a flat frame's noise. A light map leaves less variance than one mean does.
MIN_STD, MIN_STD_UNDER_A_MAP = 0.06, 0.02
COLOUR_PLANES = 4


class Colours(NamedTuple):
    """The statistics as a generator takes them."""

    light: torch.Tensor  # (N, 3, H, W)
    spread: torch.Tensor  # (N, 3, 3)


def colour_stats_of(image: np.ndarray, cells: int = 1) -> np.ndarray:
    colours = image[::2, ::2] / 127.5 - 1
    light = cv2.resize(colours, (cells, cells), interpolation=cv2.INTER_AREA)
    rest = colours - cv2.resize(light, colours.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    least = MIN_STD if cells == 1 else MIN_STD_UNDER_A_MAP
    variances, axes = np.linalg.eigh(np.cov(rest.reshape(-1, 3).T) + least**2 * np.eye(3))
    return np.column_stack([light.reshape(-1, 3).T, axes * np.sqrt(variances) @ axes.T]).astype(np.float32)


def full_size_light(colour_stats: np.ndarray, width: int, height: int) -> np.ndarray:
    """(H, W, 3), from -1 to 1."""
    cells = math.isqrt(colour_stats.shape[1] - 3)
    return cv2.resize(colour_stats[:, :-3].T.reshape(cells, cells, 3), (width, height), interpolation=cv2.INTER_CUBIC)


def colours_of(lights: np.ndarray, colour_stats: np.ndarray, device: str) -> Colours:
    light, spread = (torch.tensor(each, device=device) for each in (lights, colour_stats[..., -3:]))
    return Colours(light.permute(0, 3, 1, 2), spread)


def _mix_channels(matrix: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
    with torch.autocast(images.device.type, enabled=False):  # bf16 would band smooth water
        return (images.float().permute(0, 2, 3, 1) @ matrix.mT[:, None]).permute(0, 3, 1, 2)


def whiten(images: torch.Tensor, colours: Colours) -> torch.Tensor:
    return _mix_channels(colours.spread.inverse(), images - colours.light)


def recolour(images: torch.Tensor, colours: Colours) -> torch.Tensor:
    return _mix_channels(colours.spread, images) + colours.light


def with_colour_planes(features: torch.Tensor, colours: Colours) -> torch.Tensor:
    """Adds the light and the contrast as planes, so that murky water can be softer than clear."""
    light = 2 * interpolate(colours.light, features.shape[2:], mode="bilinear")
    contrast = (3 * colours.spread.norm(dim=(1, 2))).log()[:, None, None, None].expand_as(light[:, :1])
    planes = torch.cat([light, contrast], 1).to(features.dtype)
    return torch.cat([features, planes], 1).contiguous(memory_format=torch.channels_last)
