"""Drop-in layers that make timm's networks train faster on a CPU."""

import torch
from timm.models._efficientnet_blocks import SqueezeExcite
from torch import nn
from torch.nn.functional import avg_pool2d, conv2d, max_pool2d


class StridedDepthwise(nn.Conv2d):
    """A CPU has no fast gradient for such a layer. Four times the work at stride 1 is far quicker."""

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if not features.requires_grad or features.device.type != "cpu":
            return super().forward(features)
        dense = conv2d(features, self.weight, self.bias, 1, self.padding, self.dilation, self.groups)
        return max_pool2d(dense, 1, self.stride)  # unlike a slice, it keeps the gradient channels-last


class FastSqueezeExcite(SqueezeExcite):
    """timm's own takes a mean, whose gradient is not channels-last, and so has every layer before it copy its own."""

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        pooled = avg_pool2d(features, features.shape[2:]) if features.requires_grad else features.mean((2, 3), True)
        return features * self.gate(self.conv_expand(self.act1(self.conv_reduce(pooled))))


def use_fast_layers(network: nn.Module) -> None:
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.groups > 1 and layer.stride[0] > 1:
            layer.__class__ = StridedDepthwise  # in place, so that the weights keep their names
        elif type(layer) is SqueezeExcite:
            layer.__class__ = FastSqueezeExcite
