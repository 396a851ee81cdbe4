"""The detector: Ultralytics' head and loss on an ImageNet backbone, or any Ultralytics model."""

from pathlib import Path
from typing import Any

import torch
from torch import nn
from ultralytics.nn import tasks

from augforge.checks.yolo.options import DEFAULT_MODEL
from augforge.plugin import MOBILENET, imagenet_normalised, timm_network

FROZEN_STAGES = 3  # the costliest to train, and the least in need of it
CPU_PART = 2  # images; the frozen stages' large maps then stay in the processor's cache
LAYERS = {
    "backbone": [
        [-1, 1, "AugforgeBackbone", []],
        [0, 1, "Index", [40, 0]],
        [0, 1, "Index", [112, 1]],
        [0, 1, "Index", [960, 2]],
    ],
    "head": [
        [3, 1, "Conv", [128, 1]],
        [-1, 1, "SPPF", [128, 5]],
        [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
        [[-1, 2], 1, "Concat", [1]],
        [-1, 1, "C3k2", [96, False]],
        [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
        [[-1, 1], 1, "Concat", [1]],
        [-1, 1, "C3k2", [64, False]],
        [[11, 8, 5], 1, "Detect", ["nc"]],
    ],
}


class Backbone(nn.Module):
    """MobileNetV3-large. Its batch statistics stay ImageNet's: small batches would only add noise to them."""

    def __init__(self) -> None:
        super().__init__()
        self.network = timm_network(MOBILENET, features_only=True)
        for part in (self.network.conv_stem, self.network.bn1, *self.network.blocks[:FROZEN_STAGES]):
            part.requires_grad_(False)
        for layer in self.network.modules():
            if isinstance(layer, nn.Conv2d) and layer.groups > 1:  # few weights, and a CPU is slow at their gradient
                layer.requires_grad_(False)

    def train(self, mode: bool = True) -> Backbone:
        return super().train(False)

    def forward(self, images: torch.Tensor) -> Any:
        parts = images.split(CPU_PART if images.device.type == "cpu" else len(images))
        fine = torch.cat([self._frozen(part) for part in parts])
        middle = self.network.blocks[FROZEN_STAGES:5](fine)
        return [fine, middle, self.network.blocks[5:](middle)]

    def _frozen(self, images: torch.Tensor) -> torch.Tensor:
        network = self.network
        stem = network.act1(network.bn1(network.conv_stem(imagenet_normalised(images))))
        return network.blocks[:FROZEN_STAGES](stem)


tasks.AugforgeBackbone = Backbone  # Ultralytics finds a custom layer by its name in this module


def build_model(name: str, class_count: int) -> Any:
    if name == DEFAULT_MODEL:
        model = tasks.DetectionModel({"nc": class_count, **LAYERS}, verbose=False)
        for layer in model.model[0].modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.eps = 1e-5  # Ultralytics has just set its own, which the pretrained weights do not expect
        return model
    if Path(name).suffix != ".pt":
        return tasks.DetectionModel(name, nc=class_count, verbose=False)
    trained, _ = tasks.load_checkpoint(name)
    model = tasks.DetectionModel(trained.yaml, nc=class_count, verbose=False)
    model.load(trained, verbose=False)
    return model
