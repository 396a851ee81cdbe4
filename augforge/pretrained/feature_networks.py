"""The networks that turn pictures into features."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from PIL import Image
from pytorch_fid import inception
from safetensors.torch import load_file
from torch import nn
from torch.nn.functional import interpolate
from torch.nn.utils.fusion import fuse_conv_bn_eval

from augforge.pretrained.networks import imagenet_normalised, timm_network

# What the published FID network has in place of torchvision's blocks: each one's class and arguments.
FID_BLOCKS: dict[str, tuple[Any, ...]] = {
    "Mixed_5b": (inception.FIDInceptionA, 192, 32),
    "Mixed_5c": (inception.FIDInceptionA, 256, 64),
    "Mixed_5d": (inception.FIDInceptionA, 288, 64),
    "Mixed_6b": (inception.FIDInceptionC, 768, 128),
    "Mixed_6c": (inception.FIDInceptionC, 768, 160),
    "Mixed_6d": (inception.FIDInceptionC, 768, 160),
    "Mixed_6e": (inception.FIDInceptionC, 768, 192),
    "Mixed_7b": (inception.FIDInceptionE_1, 1280),
    "Mixed_7c": (inception.FIDInceptionE_2, 2048),
}


class Pretrained(nn.Module):
    """The pooled features of a timm model, on images resized to a square."""

    def __init__(self, repository: str, side: int, **settings: Any) -> None:
        super().__init__()
        self.side = side
        self.network = timm_network(repository, num_classes=0, **settings)

    def prepare(self, image: np.ndarray) -> torch.Tensor:
        square = Image.fromarray(image).resize((self.side, self.side), Image.Resampling.BICUBIC)
        return torch.from_numpy(np.array(square)).permute(2, 0, 1) / 255

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.network(imagenet_normalised(images))


class Inception(nn.Module):
    """pytorch-fid's network, with its published weights or with torchvision's."""

    def __init__(self, weights: Path, published: bool) -> None:
        super().__init__()
        # pytorch-fid's own class downloads on construction and takes no weights, so its blocks are assembled here.
        network = torchvision.models.inception_v3(
            num_classes=1008 if published else 1000, aux_logits=False, init_weights=False
        )
        for name, (kind, *arguments) in FID_BLOCKS.items() if published else ():
            setattr(network, name, kind(*arguments))
        network.load_state_dict(
            torch.load(weights, map_location="cpu", weights_only=True) if published else load_file(weights)
        )
        layers = [layer for name, layer in network.named_children() if name not in ("dropout", "fc")]
        self.network = nn.Sequential(*layers).eval()
        for block in list(self.network.modules()):
            if isinstance(block, torchvision.models.inception.BasicConv2d):
                block.conv, block.bn = fuse_conv_bn_eval(block.conv, block.bn), nn.Identity()

    def prepare(self, image: np.ndarray) -> torch.Tensor:
        """Resized exactly as pytorch-fid does: another filter moves FID by several points."""
        pixels = torch.tensor(image).permute(2, 0, 1)[None] / 255
        return interpolate(pixels, (299, 299), mode="bilinear", align_corners=False)[0]

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.network(2 * images - 1).flatten(1)
