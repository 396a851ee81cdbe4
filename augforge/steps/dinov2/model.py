"""The two stages together."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torchvision.ops import nms

from augforge.plugin import Boxes, Record
from augforge.steps.dinov2.backbone import Backbone
from augforge.steps.dinov2.examples import MAX_VIEWS, Examples
from augforge.steps.dinov2.proposals import ProposalHead, View, propose
from augforge.steps.dinov2.prototypes import Prototypes
from augforge.steps.dinov2.refiner import Crop, Refiner
from augforge.steps.dinov2.views import crop, crop_window, side_for, whole_view, within

ZOOMS = (1, 1.5)  # small objects show in the second view, and large ones whole in the first
MOST_REFINED = 50
MIN_SCORE_TO_REFINE = 0.1
REFINER_WEIGHT = 0.65  # in the geometric mean of the two stages' scores
NMS_IOU = 0.45


class TwoStage(nn.Module):
    side: Tensor

    def __init__(self, class_count: int, side: int = 0) -> None:
        super().__init__()
        self.proposals, self.refiner, self.prototypes = ProposalHead(class_count), Refiner(), Prototypes(class_count)
        self.register_buffer("side", torch.tensor(side))

    def predict(self, backbone: Backbone, image: np.ndarray) -> Boxes:
        views = [whole_view(image, round(int(self.side) * zoom)) for zoom in ZOOMS]
        found = propose([self.proposals.candidates(View(backbone([picture])[0]), scale) for picture, scale in views])
        count = int((found[1] > MIN_SCORE_TO_REFINE).sum().clamp(1, MOST_REFINED))
        proposals, objectness, classes = (each[:count] for each in found)
        windows = np.stack([crop_window(each) for each in proposals.cpu().numpy()])
        features = backbone([crop(image, window) for window in windows])
        crops = [
            Crop(each, proposals.new_tensor(within(window, box)))
            for each, window, box in zip(features, windows, proposals.cpu().numpy(), strict=True)
        ]
        refined, quality = self.refiner.refine(crops)
        probability, labels = F.normalize((classes * self.prototypes(crops)).sqrt(), p=1, dim=1).max(1)
        scores = ((objectness * probability.sqrt()) ** (1 - REFINER_WEIGHT) * quality**REFINER_WEIGHT).cpu()
        starts, sizes = windows[:, :2], windows[:, 2:] - windows[:, :2]
        xyxy = refined.cpu().numpy() * np.tile(sizes, 2) + np.tile(starts, 2)
        boxes = Boxes(xyxy.clip(0, image.shape[1::-1] * 2), labels.cpu(), scores=scores)
        boxes = boxes[nms(torch.tensor(boxes.xyxy, dtype=scores.dtype), scores, NMS_IOU).numpy()]
        return boxes[(boxes.sizes > 0).all(axis=1)]


def fit(
    examples: Examples, records: Sequence[Record], class_count: int, side: int | None, steps: int, file: Path
) -> None:
    # Digests are as good as random, and a fold then keeps most of the whole set's choice.
    chosen = sorted(records, key=lambda record: (not record.boxes, record.digest))
    with_objects = sum(bool(record.boxes) for record in chosen)
    share = min(1, MAX_VIEWS / len(chosen))
    parts = chosen[:with_objects], chosen[with_objects:]
    images = [(each, each.boxes or Boxes([], [])) for part in parts for each in part[: int(np.ceil(share * len(part)))]]
    sizes = [np.sqrt(boxes.sizes.prod(axis=1)) / max(record.width, record.height) for record, boxes in images]
    side = side or side_for(np.concatenate(sizes).tolist())
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(examples.seed)
        model = TwoStage(class_count, side).to(examples.backbone.device)
        model.proposals.fit(examples.views(images, side), steps)
        model.refiner.fit(crops := examples.crops(images, steps), steps)
        model.prototypes.fit(crops)
    save_file({name: each.contiguous() for name, each in model.state_dict().items()}, file)


def load(class_count: int, file: Path, device: str) -> TwoStage:
    model = TwoStage(class_count)
    model.load_state_dict(load_file(file))
    return model.to(device).eval()
