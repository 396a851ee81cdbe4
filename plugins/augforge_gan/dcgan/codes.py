"""A short code for each training picture, as in instance-conditioned GAN (Casanova et al., 2021).

A generator that is told which neighbourhood of the data to draw from cannot drop the rare ones, and learns far sooner.
"""

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool2d

from augforge_gan.feature_discriminator import FeatureDiscriminator
from augforge_gan.images import to_tensor

CODE_SIZE = 32
LAYOUT_CELLS, LAYOUT_WEIGHT = 4, 0.6
BATCH = 64


@torch.no_grad()
def codes_of(images: np.ndarray) -> np.ndarray:
    """The principal components of pooled pretrained features, and of where a picture is light and dark."""
    network, textures, layouts = FeatureDiscriminator(1), [], []
    for start in range(0, len(images), BATCH):
        batch = to_tensor(images[start : start + BATCH])
        textures.append(torch.cat([level.mean((2, 3)) for level in network.features(batch)], 1))
        layouts.append(adaptive_avg_pool2d(batch.mean(1), LAYOUT_CELLS).flatten(1))
    texture, layout = (torch.cat(each).double().numpy() for each in (textures, layouts))
    texture = (texture - texture.mean(0)) / (texture.std(0) + 1e-6)
    layout -= layout.mean(1, keepdims=True)
    layout = (layout - layout.mean(0)) / (layout.std() + 1e-6)
    table = np.hstack([texture / texture.shape[1] ** 0.5, LAYOUT_WEIGHT * layout / LAYOUT_CELLS])
    components, lengths, _ = np.linalg.svd(table, full_matrices=False)
    # Half whitened: the lesser components count, but for less.
    codes = components * np.sqrt(len(table) * lengths / (lengths[0] + 1e-9))
    return np.asarray(codes[:, :CODE_SIZE], np.float32)
