"""The second stage, as in R-CNN: it sees each proposal enlarged, tightens its box and estimates its IoU."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import box_iou, generalized_box_iou_loss

from augforge.steps.dinov2.backbone import LAYERS, WIDTH
from augforge.steps.dinov2.layers import FLIPS, Symmetry, conv_block, kept_channels, train
from augforge.steps.dinov2.views import CROP_PATCHES

BATCH = 32
PROJECTED, CHANNELS = 24, 48
MIN_IOU_TO_REGRESS = 0.2
MAX_ERROR = 1.5  # of a crop's side


class Crop:
    """The head's inputs for a proposal, as shares of its crop, from the backbone's (rows, columns, channels)."""

    def __init__(self, features: Tensor, proposal: Tensor) -> None:
        self.features, self.proposal, values = features, proposal, features.float()
        at = (torch.arange(CROP_PATCHES, device=features.device) + 0.5) / CROP_PATCHES
        edges = (16 * (at - proposal[:, None])).sigmoid()
        across, down = edges[:2] * (1 - edges[2:])
        inside = across * down[:, None]
        middle = inside * torch.exp(-((at - 0.5) ** 2 + (at[:, None] - 0.5) ** 2) / 0.05)
        #: Weights that pool the patches in the proposal's middle.
        self.middle = middle / middle.sum()
        pooled, mean = torch.einsum("yx,yxc->c", self.middle, values), values.mean((0, 1))
        self.embedding = pooled[-WIDTH:].clone()
        halves = zip((values - mean).chunk(2, dim=2), (pooled - mean).chunk(2), strict=True)
        #: Whether each patch lies in the proposal, and how like its middle it is in the early and the late layers.
        self.hints = torch.stack([inside, *(3 * F.cosine_similarity(*pair, dim=2) for pair in halves)], dim=2)


@dataclass(frozen=True)
class LabelledCrop:
    """`truth`, as shares of the crop, is the object that best matches the proposal, at this IoU."""

    crop: Crop
    truth: Tensor
    label: int
    iou: float


class Refiner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(len(LAYERS) * WIDTH, PROJECTED)
        self.stem = conv_block(2 * PROJECTED + 3, CHANNELS)
        self.body = nn.ModuleList(conv_block(CHANNELS, CHANNELS, dilation) for dilation in (2, 1))
        self.output = nn.Sequential(
            *(nn.Conv2d(CHANNELS, 16, 1), nn.SiLU(), nn.Flatten()),
            *(nn.Linear(16 * CROP_PATCHES**2, 128), nn.SiLU(), nn.Linear(128, 5)),
        )

    def _inputs(self, crops: Sequence[Crop]) -> Tensor:
        """Each patch, how it differs from the proposal's middle, and the crop's hints."""
        features = torch.stack([each.features for each in crops]).float()
        kept = kept_channels(len(crops), features.shape[3], self.training).to(features.device)
        projected = self.project(features.mul_(kept[:, None, None]))
        middle = torch.einsum("nyx,nyxc->nc", torch.stack([each.middle for each in crops]), projected)
        maps = [projected, projected - middle[:, None, None], torch.stack([each.hints for each in crops])]
        return torch.cat(maps, dim=3).permute(0, 3, 1, 2)

    def forward(self, inputs: Tensor, proposals: Tensor, symmetry: Symmetry) -> tuple[Tensor, Tensor]:
        """Quality logits, and boxes under the symmetry."""
        hidden = self.stem(symmetry.maps(inputs))
        for block in self.body:
            hidden = hidden + block(hidden)
        output = self.output(hidden)
        return output[:, 0], symmetry.boxes(proposals) + output[:, 1:] * output.new_tensor([-0.1, -0.1, 0.1, 0.1])

    def fit(self, crops: Sequence[LabelledCrop], steps: int) -> None:
        def loss() -> Tensor:
            batch = [crops[index] for index in torch.randint(len(crops), (BATCH,)).tolist()]
            proposals, symmetry = torch.stack([each.crop.proposal for each in batch]), Symmetry.random()
            inputs = self._inputs([each.crop for each in batch])
            logits, boxes = self(inputs, proposals, symmetry)
            truth = symmetry.boxes(torch.stack([each.truth for each in batch]))
            before = logits.new_tensor([each.iou for each in batch])
            after = box_iou(boxes.detach(), truth).diag().nan_to_num() * (before > 0.05)
            near = before > MIN_IOU_TO_REGRESS
            regression = _box_loss(boxes[near], truth[near]) / near.sum().clamp(min=1)
            return F.binary_cross_entropy_with_logits(logits, (2 * after - 0.5).clamp(0, 1)) + 2 * regression

        train(self, loss, steps, 2, "dinov2 refiner")

    @torch.no_grad()
    def refine(self, crops: Sequence[Crop]) -> tuple[Tensor, Tensor]:
        """Boxes as shares of their crops, and their quality from 0 to 1."""
        inputs, proposals = self._inputs(crops), torch.stack([each.proposal for each in crops])
        logits, boxes = zip(*(self(inputs, proposals, flip) for flip in FLIPS), strict=True)
        unflipped = [flip.boxes(each) for flip, each in zip(FLIPS, boxes, strict=True)]
        return torch.stack(unflipped).mean(0), torch.stack(logits).mean(0).sigmoid()


def _box_loss(boxes: Tensor, truth: Tensor) -> Tensor:
    """Summed GIoU, but L1 where a training would not come back from that.

    GIoU has no lower bound for a box that is turned inside out, and is flat for one that is far too large.
    """
    errors = (boxes - truth).abs()
    sound = (boxes[:, 2:] > boxes[:, :2]).all(dim=1) & (errors < MAX_ERROR).all(dim=1)
    return generalized_box_iou_loss(boxes[sound], truth[sound]).sum() + errors[~sound].sum()
