"""Pretrained timm networks. torch is imported on first use."""

import logging
from typing import TYPE_CHECKING, Any

from augforge.pretrained.hub import hub_weights

if TYPE_CHECKING:
    from torch import Tensor

MOBILENET = "timm/mobilenetv3_large_100.ra_in1k"


def timm_network(repository: str, **settings: Any) -> Any:
    """A pretrained network from the Hub's `timm/`, in evaluation mode. `settings` go to `timm.create_model`."""
    import timm

    from augforge.pretrained.layers import use_fast_layers

    logging.getLogger("timm").setLevel(logging.ERROR)  # it remarks on the unused classifier's weights
    overlay = {"file": str(hub_weights(repository))}
    name = repository.removeprefix("timm/")
    network = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **settings)
    use_fast_layers(network)
    return network.eval()


def imagenet_normalised(images: Tensor) -> Tensor:
    """(N, 3, H, W) images from 0 to 1, as ImageNet networks expect them."""
    import torch

    mean, std = images.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    # Laid out in memory as the images are, which is ten times quicker than broadcasting three numbers.
    mean, std = (torch.empty_like(images[:1]).copy_(each) for each in (mean, std))
    return (images - mean) / std
