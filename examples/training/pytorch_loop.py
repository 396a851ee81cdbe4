"""A recipe inside a plain PyTorch loop: `python pytorch_loop.py RECIPE STEPS`."""

import sys
from itertools import chain, count, islice

import torch
from torch.utils.data import DataLoader
from torchvision.models.detection import ssdlite320_mobilenet_v3_large
from torchvision.transforms.functional import to_tensor

import augforge


def collate(samples):
    targets = [
        {"boxes": torch.tensor(each.boxes.xyxy).float(), "labels": torch.tensor(each.boxes.labels + 1)}  # 0: background
        for each in samples
    ]
    return [to_tensor(each.image) for each in samples], targets


if __name__ == "__main__":
    transform = augforge.transform(sys.argv[1])
    loader = DataLoader(transform.dataset(), 4, shuffle=True, num_workers=2, collate_fn=collate, drop_last=True)
    model = ssdlite320_mobilenet_v3_large(num_classes=len(transform.classes) + 1, weights_backbone=None)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-3)
    for images, targets in islice(chain.from_iterable(loader for _ in count()), int(sys.argv[2])):
        loss = sum(model(images, targets).values())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        print(f"loss {loss.item():.3f}")
