"""The first stage: an anchor-free head that gives a score, a class and a box at every half patch."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import box_area, box_iou, generalized_box_iou_loss, nms

from augforge.steps.dinov2.backbone import LAYERS, PATCH, WIDTH
from augforge.steps.dinov2.layers import FLIPS, Symmetry, conv_block, kept_channels, train

BATCH = 4
CHANNELS = 48
INPUTS = (len(LAYERS) - 1) * WIDTH  # the earliest layer helps only the second stage
NEIGHBOUR_DISTANCES = (1, 2, 4)
STRIDE = PATCH / 2
CANDIDATES, PROPOSALS = 1200, 100

Candidates = tuple[Tensor, Tensor, Tensor]  # boxes in the image's pixels, objectness, and class probabilities


def _affinity(features: Tensor) -> Tensor:
    """(2 * distances, 3, 3, rows, columns): each patch's cosine to its neighbours, in a middle and the last layer.

    It shows where an object ends, whatever the object, so that a few boxes are enough to learn edges.
    """
    (rows, columns, _), reach, found = features.shape, max(NEIGHBOUR_DISTANCES), []
    for layer in (features[..., :WIDTH].float(), features[..., -WIDTH:].float()):
        unit = F.normalize(layer - layer.mean((0, 1)), dim=2)
        padded = F.pad(unit, (0, 0, reach, reach, reach, reach))
        for distance in NEIGHBOUR_DISTANCES:
            starts = (reach - distance, reach, reach + distance)
            found += [(unit * padded[y : y + rows, x : x + columns]).sum(2) for y in starts for x in starts]
    return 2 * torch.stack(found).view(-1, 3, 3, rows, columns)


class View:
    """The head's inputs for one picture, from the backbone's (rows, columns, channels)."""

    def __init__(self, features: Tensor) -> None:
        self.features = features[..., -INPUTS:].clone()
        self.affinity = _affinity(self.features)


@dataclass(frozen=True)
class LabelledView:
    view: View
    xyxy: Tensor  # from 0 to 1
    labels: Tensor


class ProposalHead(nn.Module):
    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.project = nn.Linear(INPUTS, CHANNELS)
        self.classify = nn.Linear(WIDTH, class_count)  # a linear probe: more would overfit a class of three objects
        self.stem = conv_block(CHANNELS, CHANNELS)
        self.affinity = nn.Conv2d(2 * len(NEIGHBOUR_DISTANCES) * 9, CHANNELS, 1)
        self.body = nn.ModuleList(conv_block(CHANNELS, CHANNELS, dilation) for dilation in (2, 4, 8, 1))
        self.upsample = nn.Sequential(nn.Conv2d(CHANNELS, 128, 1), nn.PixelShuffle(2), conv_block(32, 32))
        self.output = nn.Conv2d(32, 5, 3, padding=1)
        self.output.state_dict()["bias"][0] = -4  # most cells are background

    def forward(self, view: View, symmetry: Symmetry, stretch: Sequence[float] = (1, 1)) -> Tensor:
        """(rows, columns, 5 + classes): an objectness logit, log distances to the four sides, and class logits."""
        features = view.features[None].float()
        kept = kept_channels(1, INPUTS, self.training).to(features.device)  # on the weights, which are far fewer
        projected = F.linear(features, self.project.weight * kept, self.project.bias)
        named = F.linear(features[..., -WIDTH:], self.classify.weight * kept[:, -WIDTH:], self.classify.bias)
        maps = torch.cat([projected, named], dim=3).permute(0, 3, 1, 2)
        neighbours = symmetry.maps(view.affinity, y=1, x=2).flatten(0, 2)[None]
        maps = symmetry.maps(torch.cat([self.affinity(neighbours), maps], dim=1))
        size = [max(2, round(side * factor)) for side, factor in zip(maps.shape[2:], stretch, strict=True)]
        maps = F.interpolate(maps, size, mode="bilinear")
        hidden = maps[:, :CHANNELS] + self.stem(maps[:, CHANNELS : 2 * CHANNELS])
        for block in self.body:
            hidden = hidden + block(hidden)
        classes = F.interpolate(maps[:, 2 * CHANNELS :], scale_factor=2, mode="bilinear")
        return torch.cat([self.output(self.upsample(hidden)), classes], dim=1)[0].permute(1, 2, 0)

    def fit(self, views: Sequence[LabelledView], steps: int) -> None:
        def loss() -> Tensor:
            parts = [self._loss(views[index]) for index in torch.randint(len(views), (BATCH,)).tolist()]
            total, weight = torch.stack(parts).sum(0)
            return total / weight

        train(self, loss, steps, 5, "dinov2 proposals")

    def _loss(self, labelled: LabelledView) -> Tensor:
        """The summed loss and its weight: quality focal loss on every cell, GIoU and cross-entropy on objects."""
        stretch = (0.6 * torch.rand(1) + 0.4 * torch.rand(2) - 0.5).exp().tolist()
        grid = self(labelled.view, symmetry := Symmetry.random(), stretch)
        logits, boxes, classes, centres = _decoded(grid)
        truth = symmetry.boxes(labelled.xyxy) * grid.new_tensor([grid.shape[1], grid.shape[0]] * 2) * STRIDE
        quality, loss, weight = torch.zeros_like(logits), logits.new_zeros(()), logits.new_ones(())
        if len(truth):
            positive, owner = _assigned(centres, truth)
            weights = owner.bincount()[owner] ** -0.5  # or large objects would drown small ones
            quality[positive] = box_iou(boxes[positive].detach(), truth).gather(1, owner[:, None])[:, 0].clamp(min=0.1)
            named = F.cross_entropy(classes[positive], labelled.labels[owner], reduction="none", label_smoothing=0.02)
            loss = (weights * (2 * generalized_box_iou_loss(boxes[positive], truth[owner]) + named)).sum()
            weight = weights.sum().clamp(min=1)
        focal = (
            F.binary_cross_entropy_with_logits(logits, quality, reduction="none") * (logits.sigmoid() - quality) ** 2
        )
        return torch.stack([loss + focal.sum(), weight])

    @torch.no_grad()
    def candidates(self, view: View, scale: float) -> Candidates:
        """The best cells of a view that shows the image at this scale."""
        grids = [flip.maps(self(view, flip), y=0, x=1) for flip in FLIPS]
        for grid, flip in zip(grids, FLIPS, strict=True):
            grid[..., 1:5] = flip.sides(grid[..., 1:5])
        logits, boxes, classes, _ = _decoded(torch.stack(grids).mean(0))
        scores, best = logits.sigmoid().topk(min(CANDIDATES, len(logits)))
        return boxes[best] / scale, scores, classes[best].softmax(1)


def propose(views: Sequence[Candidates]) -> Candidates:
    """One box for each object in these views of an image, most confident first."""
    boxes, scores, classes = (torch.cat(parts) for parts in zip(*views, strict=True))
    kept = nms(boxes, scores, 0.4)[:PROPOSALS]
    votes = F.normalize((box_iou(boxes[kept], boxes) > 0.55) * scores**2, p=1, dim=1, eps=1e-30)  # box voting
    boxes, classes = votes @ boxes, votes @ classes
    scores = scores[kept] * (1 - 0.5 * _nested(boxes, classes.argmax(1)) ** 2)
    order = scores.argsort(descending=True, stable=True)
    return boxes[order], scores[order], classes[order]


def _decoded(grid: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each cell's objectness logit, box, class logits and centre."""
    y, x = torch.meshgrid(*(torch.arange(side, device=grid.device) + 0.5 for side in grid.shape[:2]), indexing="ij")
    centres, cells = STRIDE * torch.stack([x, y], dim=2).flatten(0, 1), grid.flatten(0, 1)
    reach = 20 * cells[:, 1:5].clamp(max=4).exp()
    return cells[:, 0], torch.cat([centres - reach[:, :2], centres + reach[:, 2:]], dim=1), cells[:, 5:], centres


def _assigned(centres: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Centre sampling: the cells in the middle of a box, and for each the smallest such box."""
    radius = ((truth[:, 2:] - truth[:, :2]) / 4).clamp(min=0.75 * STRIDE)
    inside = ((centres[:, None] - (truth[:, :2] + truth[:, 2:]) / 2).abs() <= radius).all(2)
    area, owner = torch.where(inside, box_area(truth), torch.inf).min(1)
    return area.isfinite(), owner[area.isfinite()]


def _nested(boxes: Tensor, labels: Tensor) -> Tensor:
    """Each box's greatest intersection over the smaller area with an earlier box of its class: high for a part."""
    sides = torch.minimum(boxes[:, None, 2:], boxes[:, 2:]) - torch.maximum(boxes[:, None, :2], boxes[:, :2])
    smaller = torch.minimum(box_area(boxes)[:, None], box_area(boxes))
    return (sides.clamp(min=0).prod(2) / smaller * (labels[:, None] == labels)).tril(-1).amax(1)
