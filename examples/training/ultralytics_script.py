"""Ultralytics' own trainer, for the `command` detector: `augforge run RECIPE --script ultralytics_script.py`."""

import argparse
import os
from pathlib import Path

os.environ.setdefault("YOLO_OFFLINE", "true")  # no analytics

from ultralytics import YOLO

parser = argparse.ArgumentParser()
parser.add_argument("action", choices=["train", "predict"])
for name in ("--data", "--model", "--images", "--out"):
    parser.add_argument(name, type=Path)
parser.add_argument("--device")
parser.add_argument("--start", default="yolo11n.yaml", help="a .yaml, or a .pt that you have downloaded")
for name, default in {"--seed": 0, "--size": 192, "--batch": 16, "--epochs": 20, "--epoch-steps": 60}.items():
    parser.add_argument(name, type=int, default=default)
args = parser.parse_args()

if args.action == "train":
    # Warm-up, mosaic and the learning rate go by epochs, so every arm gets epochs of one length.
    images, rows = sorted((args.data.parent / "images" / "train").iterdir()), args.epoch_steps * args.batch
    if len(images) > rows:
        parser.error(
            f"an epoch must hold all {len(images)} images. Give --epoch-steps {-(-len(images) // args.batch)}."
        )
    listing = args.data.with_name("train.txt")
    listing.write_text("\n".join(str(images[row * len(images) // rows]) for row in range(rows)))
    args.data.write_text(args.data.read_text().replace("train: images/train", "train: train.txt"))
    YOLO(args.start).train(
        data=args.data,
        project=args.model,
        name="run",
        seed=args.seed,
        device=args.device,
        imgsz=args.size,
        batch=args.batch,
        nbs=args.batch,
        epochs=args.epochs,
        close_mosaic=args.epochs // 6,
        optimizer="AdamW",  # `auto` would choose by the size of the data
        lr0=2e-3,
        warmup_bias_lr=0,
        val=False,
        plots=False,
        amp=False,
    )
else:
    model = YOLO(args.model / "run" / "weights" / "last.pt")
    for result in model.predict(args.images, imgsz=args.size, device=args.device, conf=0.001, stream=True):
        result.save_txt(args.out / f"{Path(result.path).stem}.txt", save_conf=True)
