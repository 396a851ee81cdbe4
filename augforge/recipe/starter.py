"""The commented recipe that `augforge init` writes for a dataset."""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np

from augforge.data.names import safe_names
from augforge.data.options import DataOptions
from augforge.data.records import Source
from augforge.errors import plural

VIDEO_PATTERN = r"([^/]+?)_frame\d+"
TARGET_ROWS = 3000
FEW_TO_SPLIT = 20  # groups
FEW_TO_PASTE, PASTE_SIDE = 20, 16  # objects, of this many pixels


def recipe_name(data: str) -> str:
    path = Path(data).resolve()
    name = path.parent.name if path.suffix in (".yaml", ".yml") else path.name.removesuffix(".zip")
    return safe_names([name])[0]


def starter_recipe(source: Source, options: DataOptions) -> str:
    records = source.records()
    contents = f"{plural(len(records), 'image')}, {plural(len(source.classes), 'class')}"
    data, splits = _data(source, options)
    train = len(source.splits.get("train", records))
    copies = int(np.clip(round(TARGET_ROWS / train), 1, 4))
    sides = [side for record in records if record.boxes for side in record.boxes.sizes.min(axis=1)]
    small = bool(sides) and np.percentile(sides, 25) < 16
    shrink = 1.0 if small else 0.85
    lines = [
        f"# A starting recipe for {contents}, read as {source.format}.",
        "# Look with `augforge preview`, then build with `augforge run`.",
        "seed: 0",
        "",
        *data,
        "",
        "# The training split becomes the union of these branches. Held-out images are never changed.",
        "branches:",
        "  original: {}",
        "  classical:",
        f"    copies: {copies}  # for each training image",
        "    steps:",
        "      - albumentations:  # any Albumentations transform, by name",
        "          transforms:",
        "            - HorizontalFlip: {p: 0.5}  # remove it if left and right matter, as for text",
        *(["            # Many objects are small, so nothing is shrunk or blurred."] if small else []),
        f"            - Affine: {{scale: [{shrink}, 1.2], keep_ratio: true, rotate: [-10, 10], p: 0.7}}",
        "            - RandomBrightnessContrast: {brightness_limit: 0.15, contrast_limit: 0.15, p: 1}",
        "            - HueSaturationValue: {hue_shift_limit: 6, sat_shift_limit: 20, val_shift_limit: 0, p: 0.5}",
        *([] if small else ["            - GaussianBlur: {sigma_limit: [0.3, 1.2], p: 0.2}"]),
        *(_pasted(copies) if np.count_nonzero(np.greater_equal(sides, PASTE_SIDE)) >= FEW_TO_PASTE else []),
        "",
    ]
    if splits:
        lines += ["checks:", "  - fid: {features: inception-tv}  # how far each branch is from real held-out images"]
        if source.has_boxes or source.has_labels:
            lines += ["  # Did it help? Uncomment a line, and run again.", "  # - classifier: {seeds: 5}  # minutes"]
        if source.has_boxes:
            lines += ["  # - yolo: {seeds: 3}  # about half an hour on two cores; needs the yolo extra"]
    else:
        lines += ["# Checks need held-out images, and this data has too few distinct ones to spare."]
    return "\n".join(lines) + "\n"


def _pasted(copies: int) -> list[str]:
    return [
        "  pasted:  # your objects in new arrangements. Remove it if an object's place decides its class",
        f"    copies: {copies}",
        "    steps:",
        "      # `masks: sam` cuts far better. It needs the sam extra, and some minutes.",
        "      - paste: {masks: grabcut, number: [2, 5], scale: [0.4, 1.3]}",
        "      # For underwater images, add the light and haze of another of them:",
        "      # - water: {like: {branch: original}, p: 0.4}",
    ]


def _data(source: Source, options: DataOptions) -> tuple[list[str], bool]:
    """The `data:` section, and whether it gives a validation split that a check can use."""
    given = options.model_dump(mode="json", exclude_defaults=True)
    lines = ["data:", *(f"  {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in given.items())]
    if (errors := source.problems.of("error")) and "on_error" not in given:
        lines.append(f"  on_error: skip  # it has {plural(len(errors), 'fault')}; `augforge inspect` lists them")
    records, validation = source.records(), source.splits.get("validation", [])
    videos = Counter(match[1] for record in records if (match := re.search(VIDEO_PATTERN, record.id)))
    pattern = f", pattern: '{VIDEO_PATTERN}'" if len(videos) >= 5 else ""
    split = f"split: {{train: 0.7, validation: 0.15, test: 0.15{pattern}}}"
    if "train" in source.splits and sum(not record.leaked for record in validation) >= 2:
        if leaked := sum(record.leaked for record in records):
            lines.append(
                f"  # {plural(leaked, 'held-out image')} have a near-duplicate in train. Checks leave them out."
            )
            lines += ["  # For new splits that do not leak:", f"  # {split}"]
        return lines, True
    if "split" not in given and len({record.group for record in records}) >= FEW_TO_SPLIT:
        together = "Near-duplicates and frames of one video" if pattern else "Near-duplicates"
        return [
            *lines,
            f"  # The data needs splits, so this makes them.\n  # {together} stay together.",
            f"  {split}",
        ], True
    if "train" not in source.splits:
        lines.append(f"  train: {{use: {next(iter(source.splits))}}}  # it has no train split")
    return lines, False
