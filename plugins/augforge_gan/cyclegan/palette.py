"""A frame's colours in twelve numbers: their mean, and the square root of their covariance."""

import numpy as np
import torch

FLOOR = 0.06  # of the spread, so that a flat frame's noise is not blown up
CODE = 4


def palette_of(image: np.ndarray) -> np.ndarray:
    colours = image[::2, ::2].reshape(-1, 3) / 127.5 - 1
    variances, axes = np.linalg.eigh(np.cov(colours.T) + FLOOR**2 * np.eye(3))
    return np.column_stack([colours.mean(axis=0), axes * np.sqrt(variances) @ axes.T]).astype(np.float32)


def _mixed(matrix: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
    with torch.autocast(images.device.type, enabled=False):  # bf16 would band smooth water
        return (images.float().permute(0, 2, 3, 1) @ matrix.mT[:, None]).permute(0, 3, 1, 2)


def whitened(images: torch.Tensor, palettes: torch.Tensor) -> torch.Tensor:
    return _mixed(palettes[:, :, 1:].inverse(), images - palettes[:, :, :1, None])


def coloured(images: torch.Tensor, palettes: torch.Tensor) -> torch.Tensor:
    return _mixed(palettes[:, :, 1:], images) + palettes[:, :, :1, None]


def with_code(features: torch.Tensor, palettes: torch.Tensor) -> torch.Tensor:
    """Adds the mean colour and the contrast as constant planes, so that murky water can be softer than clear."""
    code = torch.column_stack([2 * palettes[:, :, 0], (3 * palettes[:, :, 1:].norm(dim=(1, 2))).log()])
    planes = code[..., None, None].to(features.dtype).expand(-1, -1, *features.shape[2:])
    return torch.cat([features, planes], 1).contiguous(memory_format=torch.channels_last)
