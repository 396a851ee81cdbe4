"""A plain batched loop that does the work of kornia.yaml. Usage: kornia_script.py YOLO_FOLDER OUT DEVICE"""

import sys
from pathlib import Path

import by_hand
import kornia.augmentation as K
import numpy as np
import torch

SOURCE, OUT, DEVICE = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
BATCH = 16 if DEVICE == "cpu" else 64

augment = K.AugmentationSequential(
    K.RandomHorizontalFlip(p=0.5),
    K.RandomAffine(15, scale=(0.9, 1.1), p=1),
    K.RandomBrightness((0.8, 1.2), p=1),
    K.RandomGaussianBlur((5, 5), (0.1, 2.0), p=0.3),
    data_keys=["input", "bbox_xyxy_edge"],
)

OUT.mkdir(parents=True)
paths = by_hand.images(SOURCE)
for start in range(0, len(paths), BATCH):
    images, boxes, labels = zip(*map(by_hand.read, paths[start : start + BATCH]), strict=True)
    size = torch.tensor(images[0].shape[1::-1] * 2)
    boxes = [torch.tensor(each).reshape(-1, 4) * size for each in boxes]
    boxes = [torch.cat([each[:, :2] - each[:, 2:] / 2, each[:, :2] + each[:, 2:] / 2], 1).to(DEVICE) for each in boxes]
    with torch.no_grad():
        made, boxes = augment(torch.from_numpy(np.stack(images)).to(DEVICE).permute(0, 3, 1, 2) / 255, boxes)
    made = made.mul(255).round().byte().permute(0, 2, 3, 1).cpu().numpy()
    for index, path in enumerate(paths[start : start + BATCH]):
        corners = (boxes[index].cpu() / size).clamp(0, 1)
        moved = torch.cat([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]], 1)
        by_hand.write(OUT / path.stem, made[index], moved.tolist(), labels[index])
