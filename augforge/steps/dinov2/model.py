"""The two stages together."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torchvision.ops import nms

from augforge.plugin import Boxes, Record
from augforge.steps.dinov2.backbone import Backbone
from augforge.steps.dinov2.examples import MAX_VIEWS, Examples
from augforge.steps.dinov2.proposals import ProposalHead, View
from augforge.steps.dinov2.refiner import Refiner
from augforge.steps.dinov2.views import crop, crop_window, side_for, whole_view, within

MOST_REFINED = 40
MIN_SCORE_TO_REFINE = 0.08
NMS_IOU = 0.45


class TwoStage(nn.Module):
    side: Tensor

    def __init__(self, class_count: int, side: int = 0) -> None:
        super().__init__()
        self.proposals, self.refiner = ProposalHead(class_count), Refiner()
        self.register_buffer("side", torch.tensor(side))

    def predict(self, backbone: Backbone, image: np.ndarray) -> Boxes:
        picture, scale = whole_view(image, int(self.side))
        xyxy, labels, scores = (each.cpu() for each in self.proposals.propose(View(backbone([picture])[0])))
        count = int((scores > MIN_SCORE_TO_REFINE).sum().clamp(1, MOST_REFINED))
        proposals, labels, scores = xyxy[:count].numpy() / scale, labels[:count], scores[:count]
        windows = np.stack([crop_window(each) for each in proposals])
        shares = np.stack([within(window, each) for window, each in zip(windows, proposals, strict=True)])
        features = backbone([crop(image, window) for window in windows])
        refined, quality = (each.cpu() for each in self.refiner.refine(features, features.float().new_tensor(shares)))
        xyxy = torch.tensor(refined.numpy() * np.tile(windows[:, 2:] - windows[:, :2], 2) + np.tile(windows[:, :2], 2))
        kept = nms(xyxy.float(), scores := (scores * quality).sqrt(), NMS_IOU)
        found = Boxes(xyxy[kept].clip(min=0).minimum(torch.tensor(image.shape[1::-1] * 2)), labels[kept])
        return found.replace(scores=scores[kept])[(found.sizes > 0).all(axis=1)]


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
        model.refiner.fit(examples.crops(images, steps), steps)
    save_file({name: each.contiguous() for name, each in model.state_dict().items()}, file)


def load(class_count: int, file: Path, device: str) -> TwoStage:
    model = TwoStage(class_count)
    model.load_state_dict(load_file(file))
    return model.to(device).eval()
