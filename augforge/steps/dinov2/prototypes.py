"""A second opinion on each proposal's class: the nearest class mean, which gives a rare class an equal chance."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from augforge.steps.dinov2.backbone import WIDTH
from augforge.steps.dinov2.refiner import Crop, LabelledCrop

MIN_IOU = 0.35
INVERSE_TEMPERATURE = 10


class Prototypes(nn.Module):
    centre: Tensor
    means: Tensor

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(WIDTH))
        self.register_buffer("means", torch.zeros(class_count, WIDTH))

    def fit(self, crops: Sequence[LabelledCrop]) -> None:
        by_class: dict[int, list[Tensor]] = {}
        for each in crops:
            if each.iou > MIN_IOU:
                by_class.setdefault(each.label, []).append(each.crop.embedding)
        if len(by_class) > 1:
            embeddings = {label: torch.stack(each) for label, each in by_class.items()}
            self.centre = torch.stack([each.mean(0) for each in embeddings.values()]).mean(0)
            for label, rows in embeddings.items():
                self.means[label] = F.normalize(F.normalize(rows - self.centre, dim=1).mean(0), dim=0)

    def forward(self, crops: Sequence[Crop]) -> Tensor:
        """Class probabilities."""
        embeddings = F.normalize(torch.stack([each.embedding for each in crops]) - self.centre, dim=1)
        return (INVERSE_TEMPERATURE * embeddings @ self.means.T).softmax(1)
