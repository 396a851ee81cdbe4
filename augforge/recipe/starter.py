"""The commented recipe that `augforge init` writes for a dataset."""

import textwrap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from augforge.data.archive import ARCHIVE_SUFFIX
from augforge.data.links import last_part
from augforge.data.names import quoted, safe_names
from augforge.data.options import DataOptions
from augforge.data.records import Source
from augforge.errors import plural
from augforge.recipe.starter_footage import plan_footage
from augforge.recipe.starter_shapes import plan_shapes
from augforge.recipe.starter_splits import SplitPlan, plan_splits
from augforge.recipe.starter_tiles import plan_tiling

TARGET_ROWS = 3000
FEW_TO_PASTE, PASTE_SIDE = 20, 16  # objects, of this many pixels


class Starter(NamedTuple):
    text: str
    notes: list[str]  # the choices in it that the user should hear of


def recipe_name(data: str) -> str:
    path = Path(last_part(data)).resolve()
    name = path.parent.name if path.suffix in (".yaml", ".yml") else ARCHIVE_SUFFIX.sub("", path.name)
    return safe_names([name])[0]


def starter_recipe(
    source: Source, options: DataOptions, seed: int, has_yolo: bool, footage_path: str | None
) -> Starter:
    """`has_yolo` says whether the yolo extra is installed."""
    records = source.records()
    contents = f"{plural(len(records), 'image')}, {plural(len(source.classes), 'class')}"
    plan = plan_splits(source, options, seed, bool(footage_path))
    splits = plan.splits or source.splits
    footage = plan_footage(source, splits, plan.options or options.split, footage_path)
    shapes = plan_shapes(source, options)
    annotated = sum(record.annotated for record in next(iter(splits.values())))
    tiling = plan_tiling(splits.get("train", records), options, seed)
    train = tiling.images if tiling.lines or options.tile else len(source.splits.get("train", records))
    copies = int(np.clip(round(TARGET_ROWS / train), 1, 4))
    sides = [side for record in records if record.boxes for side in record.boxes.sizes.min(axis=1)]
    small = bool(sides) and np.percentile(sides, 25) < 16
    lines = [
        f"# A starting recipe for {contents}, read as {source.format}.",
        "# Look with `augforge preview`, then build with `augforge run`.",
        f"seed: {seed}",
        "",
        *_data(source, options, plan),
        *_comments(shapes.notes),
        *(f"  {line}" for line in shapes.lines),
        *_comments(tiling.notes),
        *(f"  {line}" for line in tiling.lines),
        "",
        "# The training split becomes the union of these branches. Held-out images are never changed.",
        "branches:",
        "  original: {share: 0.2}  # repeated until it is a fifth of the rows" if footage.frames else "  original: {}",
        *footage.lines,
        # Where frames outnumber the labelled images, copies of those add little, and would hide what the frames do.
        *(_classical(copies, small, shapes.can_flip) if footage.frames <= annotated else []),
        *(_pasted(copies) if np.count_nonzero(np.greater_equal(sides, PASTE_SIDE)) >= FEW_TO_PASTE else []),
        "",
    ]
    checks, notes = _checks(source, plan, has_yolo)
    notes = [*plan.notes, *shapes.notes, *tiling.notes, *footage.notes, *notes]
    return Starter("\n".join([*lines, *checks]) + "\n", notes)


def _comments(notes: list[str], indent: str = "  ") -> list[str]:
    return [f"{indent}# {line}" for note in notes for line in textwrap.wrap(note, 110)]


def _data(source: Source, options: DataOptions, plan: SplitPlan) -> list[str]:
    given = options.model_dump(mode="json", exclude_defaults=True)
    lines = ["data:", *(f"  {key}: {quoted(value)}" for key, value in given.items())]
    if (errors := source.problems.of("error")) and options.on_error == "stop":
        note = f"The data has {plural(len(errors), 'fault')}, which `augforge inspect` lists. Fix them, or uncomment:"
        lines += _comments([note, "on_error: skip  # leaves out each image that has one"])
    return [*lines, *_comments(plan.notes), *(f"  {line}" for line in plan.lines)]


def _classical(copies: int, small: bool, can_flip: bool) -> list[str]:
    shrink = 1.0 if small else 0.85
    return [
        "  classical:",
        f"    copies: {copies}  # for each training image",
        "    steps:",
        "      - albumentations:  # any Albumentations transform, by name",
        "          transforms:",
        "            - HorizontalFlip: {p: 0.5}  # remove it if left and right matter, as for text"
        if can_flip
        else "            # - HorizontalFlip: {p: 0.5}  # it needs `flip_idx` under `data:`",
        *(["            # Many objects are small, so nothing is shrunk or blurred."] if small else []),
        f"            - Affine: {{scale: [{shrink}, 1.2], keep_ratio: true, rotate: [-10, 10], p: 0.7}}",
        "            - RandomBrightnessContrast: {brightness_limit: 0.15, contrast_limit: 0.15, p: 1}",
        "            - HueSaturationValue: {hue_shift_limit: 6, sat_shift_limit: 20, val_shift_limit: 0, p: 0.5}",
        *([] if small else ["            - GaussianBlur: {sigma_limit: [0.3, 1.2], p: 0.2}"]),
    ]


def _pasted(copies: int) -> list[str]:
    return [
        "  # To try: your objects in new arrangements. It suits separate objects whose place does not decide their",
        "  # class. Uncomment it, look at the preview, and keep it if the check says that it helps.",
        "  # pasted:",
        f"  #   copies: {copies}",
        "  #   steps:",
        "  #     - paste: {masks: grabcut, number: [2, 5], scale: [0.4, 1.3]}  # `masks: sam` cuts better (sam extra)",
    ]


def _checks(source: Source, plan: SplitPlan, has_yolo: bool) -> tuple[list[str], list[str]]:
    """The `checks:` section, and what to tell the user of it."""
    if not plan.scored:
        note = "The recipe has no checks: they need held-out images that are annotated and do not leak."
        return _comments([note], ""), [note]
    split = "" if plan.scored == "validation" else f", split: {plan.scored}"
    lines = ["checks:", f"  - fid: {{features: inception-tv{split}}}  # how far each branch is from held-out images"]
    question = "  # Did it help? This trains with and without the augmentation. `--no-checks` skips it."
    yolo = f"- yolo: {{seeds: 3{split}}}  # about half an hour on two cores"
    classifier = f"- classifier: {{seeds: 5{split}}}  # minutes"
    if not source.has_boxes:
        can_classify = source.has_labels and len(source.classes) > 1
        return [*lines, question, f"  {classifier}"] if can_classify else lines, []
    if has_yolo:
        return [*lines, question, f"  {yolo}"], []
    note = (
        "The `classifier` check scores crops of your objects. To score a detector, "
        'pip install "augforge[yolo]" and uncomment `yolo` in the recipe.'
    )
    return [*lines, question, f"  {classifier}", *_comments([note]), f"  # {yolo}"], [note]
