"""Train by steps, with Ultralytics' model, loss and augmentation.

Its own trainer goes by epochs for warm-up, mosaic and the learning rate, picks its optimiser from the
dataset's size, and keeps the weights that score best on the split being scored. None of that is fair to
arms of different sizes.
"""

import random
import sys
import time
from collections.abc import Iterator
from copy import copy
from itertools import islice
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save, save_file
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader
from ultralytics.cfg import get_cfg
from ultralytics.data.build import seed_worker
from ultralytics.data.dataset import YOLODataset

from augforge.cache import cached_folder, holds_arrays
from augforge.checks.jobs import Tick
from augforge.checks.schedule import batches, rate_factor
from augforge.checks.yolo.detection import Detector
from augforge.checks.yolo.model import Backbone, build_model
from augforge.checks.yolo.task import DEFAULT_MODEL, Schedule, Task
from augforge.data.records import Record
from augforge.devices import core_count, has_bf16
from augforge.errors import AugforgeError
from augforge.seeds import digest
from augforge.storage import appearing, write_json

BACKBONE_RATE = 0.25  # of the head's
CLASS_LOSS_GAIN = 1.5  # three times Ultralytics', which suits a short training
LAST_STRETCH = 0.15  # of the steps: without mosaic, and about the span of the weight average
AVERAGE_EVERY = 4
MAX_HELPERS = 8


class Pictures(YOLODataset):
    """Ultralytics' dataset, fed from records in place of a folder."""

    def __init__(self, records: list[Record], schedule: Schedule, settings: Any) -> None:
        self.records = records
        names = dict(enumerate(map(str, range(schedule.class_count))))
        super().__init__(
            img_path="",
            imgsz=schedule.size,
            augment=schedule.online_augmentation,
            hyp=settings,
            batch_size=schedule.batch,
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


def train_and_detect(task: Task, tick: Tick) -> None:
    schedule = task.schedule
    torch.set_flush_denormal(True)

    def fill(folder: Any) -> None:
        weights, counters = _train(task, tick)
        save_file(weights, folder / "model.safetensors")
        write_json(folder / "training.json", counters)

    cached_folder("yolo", task.folder.name, fill)
    detector = Detector(schedule, load_file(task.folder / "model.safetensors"))
    for records in task.targets:
        if not holds_arrays(path := task.detections_file(records)):
            with appearing(path) as partial, partial.open("wb") as file:
                np.save(file, detector.in_records(records))


def _weights(model: Any) -> dict[str, torch.Tensor]:
    return {name: value.cpu().contiguous() for name, value in model.state_dict().items()}


def _train(task: Task, tick: Tick) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    schedule, device = task.schedule, torch.device(task.schedule.device)
    random.seed(task.seed)  # Ultralytics augments from the global generators
    np.random.seed(task.seed)
    torch.manual_seed(task.seed)
    model = build_model(schedule.model, schedule.class_count)
    initial = digest(save(_weights(model)))
    model.args = get_cfg(overrides={"imgsz": schedule.size, "cls": CLASS_LOSS_GAIN})
    model = model.to(device, memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(_parameter_groups(model, schedule.lr), fused=device.type != "mps")
    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: rate_factor(step, schedule.steps))
    decay = max(0, 1 - AVERAGE_EVERY / (LAST_STRETCH * schedule.steps))
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)
    # Other models train their depthwise layers, for which a CPU has no fast bf16 kernel.
    mixed = has_bf16(schedule.device) and (device.type != "cpu" or schedule.model == DEFAULT_MODEL)
    used_rates, losses, seen, start = [], [], 0, time.process_time()
    for step, batch in enumerate(_feed(task, model.args), 1):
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
        if (schedule.steps - step) % AVERAGE_EVERY == 0:
            average.update_parameters(model)
        losses.append(round(loss.item() / schedule.batch, 3))
        seen += len(batch["img"])
        tick(step)
    counters = {
        "optimiser_steps": max(int(state["step"]) for state in optimiser.state.values()),
        "images_seen": seen,
        "processor_seconds": round(time.process_time() - start),
        "initial_weights": initial,
        "learning_rates": used_rates,
        "losses": losses,
    }
    return _weights(average.module), counters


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


def _feed(task: Task, settings: Any) -> Iterator[dict[str, Any]]:
    schedule = task.schedule
    pictures = Pictures(task.records, schedule, settings)
    order = batches(len(pictures), schedule.batch, schedule.steps, task.seed)
    # Only forked helpers are worth having: fresh ones would each import torch, one after another.
    helpers = min(core_count() - 1, MAX_HELPERS) if schedule.device != "cpu" and sys.platform == "linux" else 0
    for stretch in (islice(order, round(schedule.steps * (1 - LAST_STRETCH))), order):
        yield from DataLoader(
            pictures,
            batch_sampler=list(stretch),
            collate_fn=pictures.collate_fn,
            num_workers=helpers,
            worker_init_fn=seed_worker,
            multiprocessing_context="fork" if helpers else None,  # in a loky worker, the default cannot start one
        )
        pictures.close_mosaic(copy(settings))
