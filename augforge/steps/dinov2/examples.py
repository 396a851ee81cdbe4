"""The heads' training examples. Each depends on its image alone, so that folds share them."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_iou

from augforge.plugin import Boxes, Record, decode, derive_seed, progress
from augforge.steps.dinov2.backbone import Backbone
from augforge.steps.dinov2.proposals import LabelledView, View
from augforge.steps.dinov2.refiner import Crop, LabelledCrop
from augforge.steps.dinov2.views import crop, crop_window, recoloured, within, zoomed_view

ZOOMS = (1, 0.75, 1.35, 0.5, 1.8, 1.1)
MAX_VIEWS = 300  # of at most 2.6 MB
MAX_CROPS = 3000  # of 0.2 MB
CROPS_A_STEP = 6
MAX_CROPS_AN_OBJECT = 48
BACKGROUND_EVERY = 4


class Examples:
    def __init__(self, backbone: Backbone, seed: int) -> None:
        self.backbone, self.seed = backbone, seed
        self._views: dict[tuple[object, ...], LabelledView] = {}
        self._crops: dict[tuple[object, ...], LabelledCrop] = {}
        self._decoded = lru_cache(1)(decode)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.backbone.device)

    def views(self, images: Sequence[tuple[Record, Boxes]], side: int) -> list[LabelledView]:
        found = []
        with progress("dinov2 features of images", len(images), "images") as advance:
            for record, boxes in images:
                for zoom in ZOOMS[: max(1, MAX_VIEWS // len(images))]:
                    if (key := (str(record.labelled_image()), side, zoom)) not in self._views:
                        self._views[key] = self._view(record, boxes, side, zoom)
                    found.append(self._views[key])
                advance(1)
        return found

    def _view(self, record: Record, boxes: Boxes, side: int, zoom: float) -> LabelledView:
        rng = np.random.default_rng(derive_seed(self.seed, record.digest, str(zoom)))
        picture, boxes = zoomed_view(self._decoded(record.read()), boxes, side, zoom, rng)
        xyxy = boxes.xyxy / np.tile(picture.shape[1::-1], 2)
        if zoom != 1:
            picture = recoloured(picture, rng)
            if rng.random() < 0.5:  # the features of a mirror image are not the mirrored features
                picture, xyxy = picture[:, ::-1], _mirrored(xyxy)
        labels = torch.tensor(boxes.labels, device=self.backbone.device)
        return LabelledView(View(self.backbone([picture])[0]), self._tensor(xyxy), labels)

    def crops(self, images: Sequence[tuple[Record, Boxes]], steps: int) -> list[LabelledCrop]:
        """Around jittered boxes. An object of a rare class gets more."""
        counts = np.bincount(np.concatenate([boxes.labels for _, boxes in images]))
        total = min(MAX_CROPS, CROPS_A_STEP * steps)
        wanted = np.minimum(total / np.sqrt(counts).sum() / np.sqrt(counts.clip(1)), MAX_CROPS_AN_OBJECT)
        rounding, found = np.random.default_rng(self.seed), []
        with progress("dinov2 features of objects", len(images), "images") as advance:
            for record, boxes in images:
                repeats, name = (
                    (wanted[boxes.labels] + rounding.random(len(boxes))).astype(int),
                    record.labelled_image(),
                )
                keys = [(str(name), index, repeat) for index, count in enumerate(repeats) for repeat in range(count)]
                if missing := [key for key in keys if key not in self._crops]:
                    made = self._made_crops(record, boxes, [key[1:] for key in missing])
                    self._crops.update(zip(missing, made, strict=True))
                found += [self._crops[key] for key in keys]
                advance(1)
        return found

    def _made_crops(self, record: Record, boxes: Boxes, wanted: Sequence[tuple[int, int]]) -> list[LabelledCrop]:
        image, pictures, targets = self._decoded(record.read()), [], []
        for index, repeat in wanted:
            rng = np.random.default_rng(derive_seed(self.seed, record.digest, index, repeat))
            size = boxes.sizes[index]
            centre = boxes.xyxy[index, :2] + size * rng.normal(0.5, 0.17, 2)
            if rng.integers(BACKGROUND_EVERY) == 0:
                centre = rng.random(2) * image.shape[1::-1]
            size = size * np.exp(rng.normal(0, 0.3) + rng.normal(0, 0.18, 2))
            window = crop_window(proposal := np.concatenate([centre - size / 2, centre + size / 2]))
            ious = box_iou(torch.tensor(proposal[None]), torch.tensor(boxes.xyxy))[0].numpy()
            picture = recoloured(crop(image, window), rng)
            pair = within(window, np.stack([proposal, boxes.xyxy[ious.argmax()]]))
            mirror = rng.random() < 0.5
            pictures.append(picture[:, ::-1] if mirror else picture)
            targets.append((self._tensor(_mirrored(pair) if mirror else pair), ious.argmax(), ious.max()))
        features = self.backbone(pictures)
        return [
            LabelledCrop(Crop(each, pair[0]), pair[1], int(boxes.labels[nearest]), float(iou))
            for each, (pair, nearest, iou) in zip(features, targets, strict=True)
        ]


def _mirrored(xyxy: np.ndarray) -> np.ndarray:
    return xyxy[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0)
