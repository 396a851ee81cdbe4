"""One step's fit: what it depends on, and the work, as a worker receives it."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from augforge.code_digest import module_digest
from augforge.data.records import Record
from augforge.engine.calling import ready
from augforge.engine.fit_folder import HISTORY, STATE_FILE, describe_fit
from augforge.engine.image_sets import ImageSets
from augforge.engine.samples import Samples
from augforge.errors import AugforgeError, OptionError, UserError, plural
from augforge.interfaces.training import Trainable, Training
from augforge.progress import say
from augforge.recipe.document import Document, dotted
from augforge.recipe.steps import Branch, Step
from augforge.seeds import derive_seed, fingerprint


@contextmanager
def blaming(step: Step, document: Document, doing: str) -> Iterator[None]:
    """Errors within name the step's place in the recipe."""
    try:
        yield
    except UserError as error:
        inner = error.at if isinstance(error, OptionError) else ()
        raise UserError(f"{document.locate((*step.at, *inner))}: {error}") from error
    except Exception as error:
        raise AugforgeError(f"{dotted(step.at)} failed to {doing}: {type(error).__name__}: {error}") from error


@dataclass(frozen=True)
class Fit:
    """`before` is the branch up to the step. It has no steps unless the fit asks for their outputs."""

    step: Step
    before: Branch
    sets: ImageSets
    document: Document

    @property
    def upstream(self) -> list[Step]:
        """The steps whose outputs it learns from."""
        return [step for branch in (self.before, *self.sets.branches.values()) for step in branch.steps]

    def dependencies(self) -> dict[str, Any]:
        step, sets, settings = self.step, self.sets, self.sets.settings
        augmenter = ready(step, settings.classes, settings.device)
        wanted = augmenter.image_sets()
        # Other steps' outputs depend on the labels too, through the box policy.
        labelled = augmenter.reads_labels() or bool(self.upstream)
        found = {
            "plugin": step.name,
            "code": fingerprint(step.code_digests(), module_digest(Samples.__module__)),
            "versions": step.versions(),
            "seed": settings.seed,
            "options": augmenter.fit_options(),
            "device": settings.device if augmenter.fit_uses_device() else "cpu",
            "classes": settings.classes if labelled else None,
            "images": fingerprint([each.labelled_image() if labelled else each.digest for each in sets.training]),
            "image_sets": {name: sets.fingerprint(each) for name, each in wanted.items()},
        }
        if augmenter.keeps_names or sets.branches:  # names seed a branch's draws
            found["names"] = fingerprint([record.id for record in sets.seen(wanted.values())])
        if changes := step.detectors_quick_changes():  # `fit_options` need not cover them
            found["quick"] = changes
        if augmenter.inputs_wanted:
            found["inputs"] = sets.identity(self.before)
        return found | {"key": fingerprint(found)}

    def fill(self, dependencies: dict[str, Any], processes: int, work: Path, folder: Path, device: str) -> None:
        """`work` outlives a kill, unlike `folder`."""
        step, settings = self.step, self.sets.settings
        sets = replace(self.sets, settings=replace(settings, device="cpu" if settings.device == "cpu" else device))
        augmenter = ready(step, settings.classes, sets.settings.device)
        wanted, title = augmenter.image_sets(), f"{self.before.name}: {step.fit_activity}"
        others = "".join(f" and {plural(sets.size(each), f'{name} image')}" for name, each in wanted.items())
        annotated = sum(record.annotated for record in sets.training) if augmenter.reads_labels() else 0
        unannotated = f" ({annotated:,} annotated)" if 0 < annotated < len(sets.training) else ""
        images = f"{plural(len(sets.training), 'training image')}{unannotated}{others}"
        say(f"{title}, from {images} (cached for next time).")

        def samples(records: list[Record], alpha: bool = False) -> Samples:
            labelled = augmenter.reads_labels()
            return Samples(records if labelled else [replace(each, boxes=None, label=None) for each in records], alpha)

        with blaming(step, self.document, "fit"), tempfile.TemporaryDirectory(dir=folder) as outputs:
            opened = {
                name: samples(sets.records(each, Path(outputs)), each.alpha and not each.branch)
                for name, each in wanted.items()
            }
            inputs, seed = sets.inputs(self.before, augmenter.inputs_wanted), derive_seed(settings.seed, "fit")
            given = samples(sets.training), opened, inputs, seed
            fit_into(folder, augmenter, Training(*given, work / "scratch", work / HISTORY, device, title, processes))
        describe_fit(folder, dependencies, sets.seen(wanted.values()))
        shutil.rmtree(work)


def fit_into(folder: Path, augmenter: Trainable, training: Training) -> None:
    for path in (training.scratch, training._history):
        path.mkdir(parents=True, exist_ok=True)
    state = augmenter.fit(training)
    if not hasattr(state, "items") or not all(isinstance(each, np.ndarray | np.generic) for each in state.values()):
        raise ValueError("fit must return a dict of numpy arrays")
    if bad := [name for name, each in state.items() if not np.isfinite(each).all()]:
        raise ValueError(f'"{bad[0]}" holds NaN or infinity')
    save_file({name: np.array(each, order="C") for name, each in state.items()}, folder / STATE_FILE)
    shutil.move(training._history, folder / HISTORY)
