"""The networks that turn pictures into features."""

from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import torchvision
from PIL import Image
from pytorch_fid import inception
from safetensors.torch import load_file
from torch import nn
from torch.nn.functional import interpolate
from torch.nn.utils.fusion import fuse_conv_bn_eval

from augforge.plugin import timm_network


def imagenet_scaled(images: torch.Tensor) -> torch.Tensor:
    mean, spread = images.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    # Laid out in memory as the images are, which is ten times quicker than broadcasting three numbers.
    mean, spread = (torch.empty_like(images[:1]).copy_(each) for each in (mean, spread))
    return (images - mean) / spread


class Pretrained(nn.Module):
    """The pooled features of a timm model, on pictures squeezed to a square."""

    def __init__(self, repository: str, side: int, **settings: Any) -> None:
        super().__init__()
        self.side = side
        self.network = timm_network(repository, num_classes=0, **settings)

    def prepare(self, image: np.ndarray) -> torch.Tensor:
        square = Image.fromarray(image).resize((self.side, self.side), Image.Resampling.BICUBIC)
        return torch.from_numpy(np.array(square)).permute(2, 0, 1) / 255

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.network(imagenet_scaled(images))


class Inception(nn.Module):
    """pytorch-fid's network, with its published weights or with torchvision's."""

    def __init__(self, weights: Path, published: bool) -> None:
        super().__init__()
        # InceptionV3 downloads on construction and takes no weights, so its loader is swapped out.
        if published:
            state = torch.load(weights, map_location="cpu", weights_only=True)
            swap: Any = patch.object(inception, "load_state_dict_from_url", return_value=state)
        else:
            network = torchvision.models.inception_v3(aux_logits=False, init_weights=False)
            network.load_state_dict(load_file(weights))
            swap = patch.object(inception, "_inception_v3", return_value=network)
        with swap:
            self.network = inception.InceptionV3(resize_input=False, use_fid_inception=published).eval()
        for block in list(self.network.modules()):
            if isinstance(block, torchvision.models.inception.BasicConv2d):
                block.conv, block.bn = fuse_conv_bn_eval(block.conv, block.bn), nn.Identity()

    def prepare(self, image: np.ndarray) -> torch.Tensor:
        """Resized exactly as pytorch-fid does: another filter moves FID by several points."""
        pixels = torch.tensor(image).permute(2, 0, 1)[None] / 255
        return interpolate(pixels, (299, 299), mode="bilinear", align_corners=False)[0]

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.network(images)[0].flatten(1)
