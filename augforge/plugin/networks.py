"""Pretrained timm networks. Importing this imports torch, so `augforge.plugin` does it on first use."""

import logging
from typing import Any

import timm
import torch
from timm.models._efficientnet_blocks import SqueezeExcite
from torch import nn
from torch.nn.functional import avg_pool2d, conv2d, max_pool2d

from augforge.plugin.weights import hub_weights


class StridedDepthwise(nn.Conv2d):
    """A CPU has no fast gradient for such a layer. Four times the work at stride 1 is far quicker."""

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if not features.requires_grad or features.device.type != "cpu":
            return super().forward(features)
        dense = conv2d(features, self.weight, self.bias, 1, self.padding, self.dilation, self.groups)
        return max_pool2d(dense, 1, self.stride)  # unlike a slice, it keeps the gradient channels-last


class Excite(SqueezeExcite):
    """timm's own takes a mean, whose gradient is not channels-last, and so has every layer before it copy its own."""

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        pooled = avg_pool2d(features, features.shape[2:]) if features.requires_grad else features.mean((2, 3), True)
        return features * self.gate(self.conv_expand(self.act1(self.conv_reduce(pooled))))


def build(repository: str, **settings: Any) -> Any:
    logging.getLogger("timm").setLevel(logging.ERROR)  # it remarks on the unused classifier's weights
    overlay = {"file": str(hub_weights(repository))}
    name = repository.removeprefix("timm/")
    network = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **settings)
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.groups > 1 and layer.stride[0] > 1:
            layer.__class__ = StridedDepthwise  # in place, so that the weights keep their names
        elif type(layer) is SqueezeExcite:
            layer.__class__ = Excite
    return network.eval()
