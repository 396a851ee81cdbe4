"""Fine-tune a Transformers detector for a fixed number of steps, and run it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModelForObjectDetection, logging

from augforge.checks.schedule import batches, rate_factor
from augforge.plugin import AugforgeError, Boxes, OptionError, Record, decode, progress

BACKBONE_RATE, WEIGHT_DECAY, MAX_GRADIENT_NORM = 0.1, 1e-4, 0.1  # DETR's


class Model:
    """Images are stretched to a square, so that no family's own padding moves a box."""

    def __init__(self, folder: Path, size: int, device: str, **config: Any) -> None:
        logging.set_verbosity_error()  # it remarks on the new class head
        logging.disable_progress_bar()
        try:
            self.processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
            network = AutoModelForObjectDetection.from_pretrained(
                folder, trust_remote_code=False, use_safetensors=True, **config
            )
        except (ValueError, OSError) as error:
            raise OptionError(f"Transformers cannot load it as a detector: {str(error).splitlines()[0]}") from error
        self.network, self.size, self.device = network.to(device).eval(), size, device

    def pixels(self, images: Sequence[np.ndarray]) -> torch.Tensor:
        square = [cv2.resize(image, (self.size, self.size), interpolation=cv2.INTER_AREA) for image in images]
        settings = {"do_resize": False, "do_pad": False, "input_data_format": "channels_last"}
        return torch.as_tensor(self.processor(square, return_tensors="pt", **settings)["pixel_values"]).to(self.device)

    @torch.inference_mode()
    def predict(self, images: Sequence[np.ndarray]) -> list[Boxes]:
        outputs, sizes = self.network(pixel_values=self.pixels(images)), [image.shape[:2] for image in images]
        found = self.processor.post_process_object_detection(outputs, threshold=0, target_sizes=sizes)
        return [
            Boxes(each["boxes"].cpu(), each["labels"].cpu(), scores=each["scores"].cpu()).clipped(width, height)
            for each, (height, width) in zip(found, sizes, strict=True)
        ]

    def loss(self, records: Sequence[Record], mirrored: np.ndarray) -> torch.Tensor:
        images, targets = [], []
        for record, mirror in zip(records, mirrored, strict=True):
            assert record.boxes is not None
            image, boxes = decode(record.read()), record.boxes.yolo(record.width, record.height)
            if mirror:
                image, boxes[:, 0] = image[:, ::-1], 1 - boxes[:, 0]
            images.append(image)
            target = {"class_labels": torch.tensor(record.boxes.labels), "boxes": torch.tensor(boxes).float()}
            targets.append({name: values.to(self.device) for name, values in target.items()})
        return torch.as_tensor(self.network(pixel_values=self.pixels(images), labels=targets).loss)


def fine_tune(
    pretrained: Path, options: Any, classes: Sequence[str], images: Sequence[Record], seed: int, device: str, to: Path
) -> None:
    torch.manual_seed(seed)  # the new class head, and dropout
    names = {"id2label": dict(enumerate(classes)), "label2id": {name: index for index, name in enumerate(classes)}}
    model = Model(pretrained, options.size, device, ignore_mismatched_sizes=True, **names)
    learning = {name: each for name, each in model.network.train().named_parameters() if each.requires_grad}
    groups = [
        {"params": [each for name, each in learning.items() if ("backbone" in name) == slow], "lr": options.lr * rate}
        for slow, rate in ((False, 1), (True, BACKBONE_RATE))
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY)
    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: rate_factor(step, options.steps))
    rng = np.random.default_rng([seed, 1])
    with progress("Training the detector", options.steps, "steps") as advance:
        for step, chosen in enumerate(batches(len(images), options.batch, options.steps, seed), 1):
            mirrored = rng.random(options.batch) < options.online_augmentation / 2
            if not (loss := model.loss([images[index] for index in chosen], mirrored)).isfinite():
                raise AugforgeError(f"the detector's training diverged at step {step}. Lower its `lr`.")
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(learning.values(), MAX_GRADIENT_NORM)
            optimiser.step()
            rates.step()
            advance(1)
    model.network.save_pretrained(to)
    model.processor.save_pretrained(to)
