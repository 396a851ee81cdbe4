"""Fit trainable steps on the training split, once for each plugin, options, data and seed."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from augforge.data.records import Record, Source
from augforge.errors import AugforgeError, UserError
from augforge.images import decode
from augforge.plugin import Trainable, Training
from augforge.progress import say
from augforge.recipe.document import dotted
from augforge.recipe.load import Recipe
from augforge.recipe.schema import Step
from augforge.sample import Sample
from augforge.seeds import derive_seed, fingerprint
from augforge.storage import cache_dir, cached_folder, write_json

STATE_FILE = "state.safetensors"
HISTORY = "history"


class Samples(Sequence[Sample]):
    def __init__(self, records: list[Record]) -> None:
        self.records = records

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Samples(self.records[index])
        record = self.records[index]
        return Sample(decode(record.read()).copy(), record.boxes and record.boxes.copy(), record.label)


def ready(step: Step, classes: Sequence[str], device: str) -> Any:
    """The step's augmenter, with its fit loaded if it has one."""
    augmenter = step.build()
    augmenter.classes, augmenter.device = classes, device if augmenter.uses_device else "cpu"
    if step.fit:
        augmenter.load(load_file(step.fit / STATE_FILE))
    return augmenter


def fitted(recipe: Recipe, source: Source, device: str) -> Recipe:
    """The recipe with a `fit` on each trainable step."""
    records = next(iter(source.splits.values()))

    def fit(step: Step) -> Step:
        if not issubclass(step.plugin, Trainable):
            return step
        augmenter = ready(step, source.classes, device)
        depends_on = {"plugin": step.name, "code": step.code, "versions": step.versions(), "seed": recipe.seed}
        depends_on |= {"options": augmenter.fit_options(), "device": augmenter.device.partition(":")[0]}
        depends_on |= {"classes": source.classes, "images": [record.labelled_picture() for record in records]}
        key = fingerprint(depends_on)

        def fill(folder: Path) -> None:
            say(f"Fitting {dotted(step.at)} on {len(records):,} training images. The fit is cached.")
            work = cache_dir("fitting") / key  # unlike `folder`, it outlives a kill
            try:
                fit_into(folder, augmenter, Samples(records), derive_seed(recipe.seed, "fit"), work)
            except Exception as error:
                if isinstance(error, UserError):
                    raise UserError(f"{recipe.document.locate(step.at)}: {error}") from error
                raise AugforgeError(f"{dotted(step.at)} failed to fit: {type(error).__name__}: {error}") from error
            write_json(folder / "fit.json", depends_on)

        return replace(step, fit=cached_folder("fits", key, fill))

    return replace(recipe, branches=tuple(replace(each, steps=tuple(map(fit, each.steps))) for each in recipe.branches))


def fit_into(folder: Path, augmenter: Trainable, samples: Sequence[Sample], seed: int, work: Path) -> None:
    for name in ("scratch", HISTORY):
        (work / name).mkdir(parents=True, exist_ok=True)
    state = augmenter.fit(Training(samples, seed, work / "scratch", work / HISTORY))
    if not hasattr(state, "items") or not all(isinstance(each, np.ndarray | np.generic) for each in state.values()):
        raise ValueError("fit must return a dict of numpy arrays")
    if spoilt := [name for name, each in state.items() if not np.isfinite(each).all()]:
        raise ValueError(f'"{spoilt[0]}" holds NaN or infinity')
    save_file({name: np.array(each, order="C") for name, each in state.items()}, folder / STATE_FILE)
    shutil.move(work / HISTORY, folder / HISTORY)
    shutil.rmtree(work)
