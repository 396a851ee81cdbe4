"""Train by steps, with Ultralytics' model, loss and augmentation.

Its own trainer goes by epochs for warm-up, mosaic and the learning rate, picks its optimiser from the
dataset's size, and keeps the weights that score best on the split being scored. None of that is fair to
arms of different sizes.
"""

import json
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save, save_file
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader
from ultralytics.cfg import get_cfg
from ultralytics.data.build import seed_worker
from ultralytics.data.dataset import YOLODataset

from augforge.checks.schedule import batches, rate_factor
from augforge.checks.yolo.model import Backbone, build_model
from augforge.checks.yolo.options import DEFAULT_MODEL, TrainConfig
from augforge.plugin import AugforgeError, Record, digest, has_bf16, progress

BACKBONE_RATE = 0.25  # of the head's
CLASS_LOSS_GAIN = 1.5  # three times Ultralytics', which suits a short training
FINAL_PHASE = 0.15  # of the steps: without mosaic, and about the span of the weights' EMA
EMA_EVERY = 4


class RecordDataset(YOLODataset):
    """Ultralytics' dataset, fed from records in place of a folder."""

    def __init__(self, records: Sequence[Record], config: TrainConfig, settings: Any) -> None:
        self.records = records
        names = dict(enumerate(map(str, range(config.class_count))))
        super().__init__(
            img_path="",
            imgsz=config.size,
            augment=config.online_augmentation,
            hyp=settings,
            batch_size=config.batch,
            data={"names": names, "nc": len(names)},
        )

    def get_img_files(self, img_path: str) -> list[str]:
        return [record.path for record in self.records]

    def get_labels(self) -> list[dict[str, Any]]:
        return [
            {
                "im_file": record.path,
                "shape": (record.height, record.width),
                "cls": record.boxes.labels[:, None].astype(np.float32),
                "bboxes": record.boxes.yolo(record.width, record.height).astype(np.float32),
                "segments": [],
                "keypoints": None,
                "normalized": True,
                "bbox_format": "xywh",
            }
            for record in self.records
            if record.boxes is not None
        ]


def train(config: TrainConfig, records: Sequence[Record], seed: int, weights_file: Path, log_file: Path) -> None:
    torch.set_flush_denormal(True)
    try:
        with progress("Training the detector", config.steps, "steps") as advance:
            weights, log = _train(config, records, seed, advance)
    finally:
        torch.set_flush_denormal(False)
    save_file(weights, weights_file)
    log_file.write_text(json.dumps({"seed": seed, "training_images": len(records), **log}, indent=2))


def _weights(model: Any) -> dict[str, torch.Tensor]:
    return {name: value.cpu().contiguous() for name, value in model.state_dict().items()}


def _train(
    config: TrainConfig, records: Sequence[Record], seed: int, advance: Callable[[int], None]
) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    device = torch.device(config.device)
    random.seed(seed)  # Ultralytics augments from the global generators
    np.random.seed(seed)
    torch.manual_seed(seed)
    model = build_model(config.model, config.class_count)
    initial = digest(save(_weights(model)))
    model.args = get_cfg(overrides={"imgsz": config.size, "cls": CLASS_LOSS_GAIN})
    model = model.to(device, memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(_parameter_groups(model, config.lr), fused=device.type != "mps")
    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: rate_factor(step, config.steps))
    decay = max(0, 1 - EMA_EVERY / (FINAL_PHASE * config.steps))
    ema = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)
    # Other models train their depthwise layers, for which a CPU has no fast bf16 kernel.
    mixed = has_bf16(config.device) and (device.type != "cpu" or config.model == DEFAULT_MODEL)
    used_rates, losses, seen = [], [], 0
    for step, batch in enumerate(_batches(config, records, seed, model.args), 1):
        batch = {key: value.to(device) if torch.is_tensor(value) else value for key, value in batch.items()}
        batch["img"] = batch["img"].contiguous(memory_format=torch.channels_last).float() / 255
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
            raw = model(batch["img"])
        loss = model.loss(batch, _full_precision(raw))[0].sum()
        if not loss.isfinite():
            raise AugforgeError(f"the detector's training diverged at step {step}. Lower its `lr`.")
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10)
        used_rates.append(optimiser.param_groups[0]["lr"])
        optimiser.step()
        rates.step()
        if (config.steps - step) % EMA_EVERY == 0:
            ema.update_parameters(model)
        losses.append(round(loss.item() / config.batch, 3))
        seen += len(batch["img"])
        advance(1)
    log = {
        "optimiser_steps": max(int(state["step"]) for state in optimiser.state.values()),
        "images_seen": seen,
        "initial_weights": initial,
        "learning_rates": used_rates,
        "losses": losses,
    }
    return _weights(ema.module), log


def _full_precision(raw: Any) -> Any:
    """bf16 would round box corners to whole pixels."""
    if isinstance(raw, dict):
        return {name: _full_precision(each) for name, each in raw.items()}
    return raw.float() if torch.is_tensor(raw) else raw


def _parameter_groups(model: Any, rate: float) -> list[dict[str, Any]]:
    pretrained = set(model.model[0].parameters()) if isinstance(model.model[0], Backbone) else set()
    learning = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return [
        {"params": chosen, "lr": rate * (BACKBONE_RATE if in_backbone else 1), "weight_decay": 0.05 * decays}
        for in_backbone in (False, True)
        for decays in (False, True)
        if (chosen := [each for each in learning if (each in pretrained, each.ndim > 1) == (in_backbone, decays)])
    ]


def _batches(config: TrainConfig, records: Sequence[Record], seed: int, settings: Any) -> Iterator[dict[str, Any]]:
    dataset = RecordDataset(records, config, settings)
    order = batches(len(dataset), config.batch, config.steps, seed)
    # Only forked loader processes are worth having: fresh ones would each import torch, one after another.
    processes = config.loader_processes if sys.platform == "linux" else 0
    for phase in (islice(order, round(config.steps * (1 - FINAL_PHASE))), order):
        yield from DataLoader(
            dataset,
            batch_sampler=list(phase),
            collate_fn=dataset.collate_fn,
            num_workers=processes,
            worker_init_fn=seed_worker,
            multiprocessing_context="fork" if processes else None,  # in a loky worker, the default cannot start one
        )
        dataset.close_mosaic(copy(settings))
