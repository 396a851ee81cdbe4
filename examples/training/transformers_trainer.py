"""A recipe inside Transformers' Trainer: `python transformers_trainer.py RECIPE EXPORT STEPS [SIZE]`.

EXPORT is what `augforge export DATA --format imagefolder` wrote for the recipe's data.
"""

import sys

import numpy as np
import torch
from datasets import load_dataset
from transformers import AutoImageProcessor, AutoModelForObjectDetection, Trainer, TrainingArguments

import augforge

MODEL = "facebook/detr-resnet-50"
recipe, export, steps, size = [*sys.argv[1:], 480][:4]
transform = augforge.transform(recipe)
processor = AutoImageProcessor.from_pretrained(MODEL, size={"height": int(size), "width": int(size)})


def augmented(batch):
    images, annotations = [], []
    for image, image_id, objects in zip(batch["image"], batch["image_id"], batch["objects"], strict=True):
        boxes = augforge.Boxes.from_xywh(objects["bbox"], objects["category"])
        sample = transform(augforge.Sample(np.array(image.convert("RGB")), boxes))
        pairs = zip(sample.boxes.xywh.tolist(), sample.boxes.labels.tolist(), strict=True)
        found = [{"bbox": box, "category_id": label, "area": box[2] * box[3]} for box, label in pairs]
        images.append(sample.image)
        annotations.append({"image_id": image_id, "annotations": found})
    return processor(images, annotations, return_tensors="pt")


def collate(rows):
    return {
        "pixel_values": torch.stack([row["pixel_values"] for row in rows]),
        "labels": [row["labels"] for row in rows],
    }


names = dict(enumerate(transform.classes))
model = AutoModelForObjectDetection.from_pretrained(MODEL, id2label=names, ignore_mismatched_sizes=True)
settings = TrainingArguments(
    "detr", max_steps=int(steps), per_device_train_batch_size=4, remove_unused_columns=False, save_strategy="no"
)
train = load_dataset(export)["train"].with_transform(augmented)
print(f"loss {Trainer(model, settings, collate, train).train().training_loss:.3f}")
