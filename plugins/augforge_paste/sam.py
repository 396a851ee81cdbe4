"""Masks from SAM 2.1. A pass costs the same whatever it shows, so each takes a canvas tiled with crops."""

from collections.abc import Iterable, Iterator
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from augforge.plugin import MissingExtra, has_bf16, hub_weights
from augforge_paste.masks import ObjectRegion

MODEL = "facebook/sam2.1-hiera-tiny"
CANVAS, TILES = 1024, 4  # px, and tiles across
TILE = CANVAS // TILES
MEAN, STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def sam_version() -> str:
    return next((each.version for each in distributions(name="transformers")), "0")


def sam_folder(needed_by: str = "it") -> Path:
    if int(sam_version().partition(".")[0]) < 5:
        raise MissingExtra("sam", needed_by)
    hub_weights(MODEL, "config.json")
    return hub_weights(MODEL).parent


class Sam:
    def __init__(self, device: str) -> None:
        from transformers import Sam2Model, logging

        logging.set_verbosity_error()  # it remarks on the weights that are for video
        logging.disable_progress_bar()
        self.model, self.device = Sam2Model.from_pretrained(sam_folder()).to(device).eval(), device

    def masks(self, regions: Iterable[ObjectRegion]) -> Iterator[tuple[ObjectRegion, np.ndarray]]:
        waiting = iter(regions)
        while batch := list(islice(waiting, TILES**2)):
            yield from zip(batch, self._pass(batch), strict=True)

    def _pass(self, batch: list[ObjectRegion]) -> Iterator[np.ndarray]:
        import torch

        device = self.device
        canvas, boxes, corners = np.zeros((CANVAS, CANVAS, 3), np.float32), [], []
        for index, region in enumerate(batch):
            corners.append(corner := TILE * np.array(divmod(index, TILES)))
            tile = cv2.resize(region.image, (TILE, TILE), interpolation=cv2.INTER_CUBIC)
            canvas[corner[1] : corner[1] + TILE, corner[0] : corner[0] + TILE] = (_stretch_contrast(tile) - MEAN) / STD
            boxes.append((region.box.reshape(2, 2) * TILE / region.image.shape[1::-1] + corner).ravel())
        with torch.inference_mode(), torch.autocast(device.partition(":")[0], torch.bfloat16, has_bf16(device)):
            found = self.model(
                torch.from_numpy(canvas).to(device).permute(2, 0, 1)[None],
                input_boxes=torch.tensor(np.array(boxes, np.float32), device=device)[None],
                multimask_output=False,
            )
        scores = found.pred_masks[0, :, 0].float().cpu().numpy()
        side = scores.shape[1] // TILES
        for region, (left, top), score in zip(batch, np.array(corners) * side // TILE, scores, strict=True):
            own = cv2.resize(score[top : top + side, left : left + side], region.image.shape[1::-1])
            yield cv2.GaussianBlur((own > 0).astype(np.float32), (3, 3), 0.6)


def sam_masks(regions: Iterable[ObjectRegion], device: str) -> Iterator[np.ndarray]:
    yield from (mask for _, mask in Sam(device).masks(regions))


def _stretch_contrast(tile: np.ndarray) -> np.ndarray:
    """From 0 to 1, with up to three times the contrast: in murky water, SAM would see only water."""
    mean = tile.mean(axis=(0, 1))
    gain = np.clip(45 / (tile.std(axis=(0, 1)).mean() + 1), 1, 3)
    return np.asarray(np.clip((tile - mean) * gain + mean + (128 - mean) * (gain - 1) / 2, 0, 255) / 255)
