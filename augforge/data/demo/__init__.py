"""The built-in scenes: a small labelled dataset that seeded code draws."""

from pathlib import Path

import numpy as np

from augforge.cache import cached_folder
from augforge.data.demo.debris import CLASSES
from augforge.data.demo.scene import HEIGHT, WIDTH, draw_scene
from augforge.images import encode
from augforge.progress import progress
from augforge.seeds import derive_seed, digest

SIZES = {"train": 160, "val": 80, "test": 40}


def demo_folder() -> Path:
    """The scenes as a YOLO dataset in the cache, drawn again whenever this code changes."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return cached_folder("demo", digest(code), _write)


def _write(folder: Path) -> None:
    splits = "".join(f"{split}: images/{split}\n" for split in SIZES)
    (folder / "data.yaml").write_text(f"{splits}names: [{', '.join(CLASSES)}]\n")
    with progress("Drawing the demo scenes", sum(SIZES.values())) as advance:
        for split, count in SIZES.items():
            for kind in ("images", "labels"):
                (folder / kind / split).mkdir(parents=True)
            for index in range(count):
                image, boxes = draw_scene(np.random.default_rng(derive_seed("demo", split, index)))
                (folder / "images" / split / f"scene_{index:03}.jpg").write_bytes(encode(image, lossless=False))
                rows = boxes.yolo(WIDTH, HEIGHT)
                text = "".join(
                    f"{label} {' '.join(map(str, row))}\n" for label, row in zip(boxes.labels, rows, strict=True)
                )
                (folder / "labels" / split / f"scene_{index:03}.txt").write_text(text)
                advance(1)
