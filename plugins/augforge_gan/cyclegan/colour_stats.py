"""The whitening and colouring transform, on RGB.

An image's colour statistics are a 3x4 matrix: the mean colour, then the square root of the colours' covariance.
"""

import numpy as np
import torch

MIN_STD = 0.06  # so that whitening does not amplify a flat frame's noise
COLOUR_PLANES = 4


def colour_stats_of(image: np.ndarray) -> np.ndarray:
    colours = image[::2, ::2].reshape(-1, 3) / 127.5 - 1
    variances, axes = np.linalg.eigh(np.cov(colours.T) + MIN_STD**2 * np.eye(3))
    return np.column_stack([colours.mean(axis=0), axes * np.sqrt(variances) @ axes.T]).astype(np.float32)


def _mix_channels(matrix: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
    with torch.autocast(images.device.type, enabled=False):  # bf16 would band smooth water
        return (images.float().permute(0, 2, 3, 1) @ matrix.mT[:, None]).permute(0, 3, 1, 2)


def whiten(images: torch.Tensor, colour_stats: torch.Tensor) -> torch.Tensor:
    return _mix_channels(colour_stats[:, :, 1:].inverse(), images - colour_stats[:, :, :1, None])


def recolour(images: torch.Tensor, colour_stats: torch.Tensor) -> torch.Tensor:
    return _mix_channels(colour_stats[:, :, 1:], images) + colour_stats[:, :, :1, None]


def with_colour_planes(features: torch.Tensor, colour_stats: torch.Tensor) -> torch.Tensor:
    """Adds the mean colour and the contrast as constant planes, so that murky water can be softer than clear."""
    code = torch.column_stack([2 * colour_stats[:, :, 0], (3 * colour_stats[:, :, 1:].norm(dim=(1, 2))).log()])
    planes = code[..., None, None].to(features.dtype).expand(-1, -1, *features.shape[2:])
    return torch.cat([features, planes], 1).contiguous(memory_format=torch.channels_last)
