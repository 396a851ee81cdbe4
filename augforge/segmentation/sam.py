"""Masks from SAM 2.1, each computed once and kept in the cache."""

from functools import cached_property
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from augforge.code_digest import module_digest
from augforge.devices import has_bf16
from augforge.errors import MissingExtra
from augforge.pretrained.hub import hub_weights
from augforge.result_store import ResultStore
from augforge.seeds import digest, fingerprint
from augforge.segmentation.regions import ObjectRegion

MODEL = "facebook/sam2.1-hiera-tiny"
SIDE = 384  # px. Its own 1,024 takes ten times as long, and at 256 masks of thin objects leak
MEAN, STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def sam_version() -> str:
    return next((each.version for each in distributions(name="transformers")), "0")


def has_sam() -> bool:
    return int(sam_version().partition(".")[0]) >= 5


def sam_folder(needed_by: str = "it") -> Path:
    """Fetched if need be. Call it in `prepare`, so that a missing extra stops the run at once."""
    if not has_sam():
        raise MissingExtra("sam", needed_by)
    hub_weights(MODEL, "config.json")
    return hub_weights(MODEL).parent


class Sam:
    def __init__(self, device: str) -> None:
        self.device = device
        self.store = ResultStore(f"sam-{fingerprint(module_digest(__name__), sam_version(), device.partition(':')[0])}")

    @cached_property
    def _model(self) -> Any:
        from transformers import Sam2Config, Sam2Model, logging

        logging.set_verbosity_error()  # it remarks on the weights that are for video
        logging.disable_progress_bar()
        config = Sam2Config.from_pretrained(folder := sam_folder())
        config.prompt_encoder_config.image_size = SIDE
        config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
        return Sam2Model.from_pretrained(folder, config=config).to(self.device).eval()

    def mask(self, region: ObjectRegion) -> np.ndarray:
        height, width = region.image.shape[:2]
        key = fingerprint(digest(region.image.tobytes()), width, region.box.tolist())
        if (bits := self.store.get(key)) is None:
            bits = np.packbits(cv2.resize(self._logits(region), (width, height)) > 0).tobytes()
            self.store.put([(key, bits)])
        solid = np.unpackbits(np.frombuffer(bits, np.uint8), count=height * width).reshape(height, width)
        return np.asarray(cv2.GaussianBlur(solid.astype(np.float32), (3, 3), 0.6))

    def _logits(self, region: ObjectRegion) -> np.ndarray:
        import torch

        square = _stretch_contrast(cv2.resize(region.image, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC))
        box = (region.box.reshape(2, 2) * SIDE / region.image.shape[1::-1]).reshape(1, 1, 4)
        pixels, boxes = (
            torch.tensor(each, dtype=torch.float32, device=self.device) for each in ((square - MEAN) / STD, box)
        )
        model = self._model
        with torch.inference_mode(), torch.autocast(pixels.device.type, torch.bfloat16, has_bf16(self.device)):
            found = model(pixels.permute(2, 0, 1)[None], input_boxes=boxes, multimask_output=False)
        return np.asarray(found.pred_masks[0, 0, 0].float().cpu().numpy())


def _stretch_contrast(image: np.ndarray) -> np.ndarray:
    """From 0 to 1, with up to three times the contrast: in murky water, SAM would see only water."""
    mean = image.mean(axis=(0, 1))
    gain = np.clip(45 / (image.std(axis=(0, 1)).mean() + 1), 1, 3)
    return np.asarray(np.clip((image - mean) * gain + mean + (128 - mean) * (gain - 1) / 2, 0, 255) / 255)
