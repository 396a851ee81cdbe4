"""Fit trainable steps on the training split, once for each plugin, options, data and seed."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from augforge.cache import cache_dir, cached_folder
from augforge.data.records import Record, Source
from augforge.devices import repeatable
from augforge.engine.calling import ready
from augforge.engine.fit_folder import HISTORY, STATE_FILE, adopt_fit, content_of, describe_fit, kept_fit, seen_by
from augforge.engine.image_sets import ImageSets, Samples
from augforge.errors import AugforgeError, MissingExtra, OptionError, UserError, plural
from augforge.plugin import Outline, Trainable, Training
from augforge.progress import say
from augforge.recipe.document import dotted
from augforge.recipe.load import Recipe
from augforge.recipe.schema import Branch, Step
from augforge.sample import Sample
from augforge.seeds import derive_seed, fingerprint


class Fitter:
    """Making one finds all that the steps need, so that nothing is refused after a long fit."""

    def __init__(self, recipe: Recipe, source: Source, device: str, kept: Path | None = None) -> None:
        self.recipe, self.source, self.device, self.kept = recipe, source, device, kept
        self.sets = ImageSets(recipe, source, device)
        self.records = self.sets.training
        self.branches = [
            replace(branch, steps=tuple(able for step in branch.steps if (able := self._prepared(step, branch))))
            for branch in recipe.branches
        ]

    @cached_property
    def beyond_training(self) -> list[Record]:
        """What the fits see beside the training split: other image sets, and the data of earlier fits."""
        earlier = [step.fit for branch in self.branches for step in branch.steps if step.fit]
        training = {record.digest for record in self.records}
        outside = [record for record in self.sets.seen(self.sets.outside) if record.digest not in training]
        return [*(replace(each, id="") for each in outside), *seen_by(earlier, self.records)]

    def outline(self) -> Outline:
        source, names = self.source, [branch.name for branch in self.recipe.branches]
        return Outline.of(source.counts(), names, source.classes, source.has_boxes, source.has_labels)

    def fitted(self) -> Recipe:
        """The recipe with a `fit` on each step that learns."""
        return replace(self.recipe, branches=tuple(map(self._fitted, self.branches)))

    @contextmanager
    def _at(self, step: Step, doing: str) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            inner = error.at if isinstance(error, OptionError) else ()
            raise UserError(f"{self.recipe.document.locate((*step.at, *inner))}: {error}") from error
        except Exception as error:
            raise AugforgeError(f"{dotted(step.at)} failed to {doing}: {type(error).__name__}: {error}") from error

    def _prepared(self, step: Step, branch: Branch) -> Step | None:
        """None for a step of a shipped recipe, which must work in any install, whose extra is missing."""
        if not step.learns:
            return step
        with self._at(step, "prepare"):
            augmenter = ready(step, self.source.classes, self.device)
            try:
                augmenter.prepare(self.outline())
            except MissingExtra as error:
                if not self.recipe.shipped:
                    raise
                say(f'warning: the step "{step.name}" will be left out, as {error}')
                return None
            if earlier := augmenter.earlier_fit():
                return self._with(step, adopt_fit(earlier, step.name))
            for wanted in augmenter.image_sets().values():
                self.sets.find(wanted, branch)
        return step

    def _fitted(self, branch: Branch) -> Branch:
        done = replace(branch, steps=())
        for step in branch.steps:
            if step.learns and not step.fit:
                fit = self._fit(step, done)
                with self._at(step, "load its fit"):
                    step = self._with(step, fit)
            done = replace(done, steps=(*done.steps, step))
        self.sets.branches[branch.name] = done
        return done

    def _with(self, step: Step, fit: Path) -> Step:
        """Loaded once here, so that a refusal names its place in the recipe."""
        ready(step := replace(step, fit=fit, fit_content=content_of(fit)), self.source.classes, self.device)
        return step

    def _fit(self, step: Step, before: Branch) -> Path:
        augmenter, seed = ready(step, self.source.classes, self.device), self.recipe.seed
        sets = augmenter.image_sets()
        depends_on = {"plugin": step.name, "code": step.code, "versions": step.versions(), "seed": seed}
        depends_on |= {"options": augmenter.fit_options(), "device": augmenter.device.partition(":")[0]}
        depends_on |= {"classes": self.source.classes}
        depends_on |= {"images": fingerprint([record.labelled_picture() for record in self.records])}
        depends_on |= {"image_sets": {name: self.sets.fingerprint(wanted) for name, wanted in sets.items()}}
        if augmenter.keeps_names or any(each.branch for each in sets.values()):  # names seed a branch's draws
            depends_on["names"] = fingerprint([record.id for record in self.sets.seen(sets.values())])
        if augmenter.inputs_wanted:
            depends_on["inputs"] = self.sets.identity(before)
        key = depends_on["key"] = fingerprint(depends_on)
        if self.kept and (own := kept_fit(self.kept, key)):
            return own.resolve()

        def fill(folder: Path) -> None:
            others = "".join(f" and {plural(self.sets.size(each), f'{name} image')}" for name, each in sets.items())
            say(f"Fitting {dotted(step.at)} on {plural(len(self.records), 'training image')}{others}. It is cached.")
            inputs = self.sets.inputs(before, augmenter.inputs_wanted)
            work = cache_dir("fitting") / key  # unlike `folder`, it outlives a kill
            with self._at(step, "fit"), self.sets.opened(sets) as opened:
                samples = Samples(self.records)
                fit_into(folder, augmenter, samples, opened, inputs, derive_seed(seed, "fit"), work, self.device)
            describe_fit(folder, depends_on, self.sets.seen(sets.values()))

        return cached_folder("fits", key, fill)


def fit_into(
    folder: Path,
    augmenter: Trainable,
    samples: Sequence[Sample],
    image_sets: Mapping[str, Sequence[Sample]],
    inputs: Iterable[Sample],
    seed: int,
    work: Path,
    device: str = "cpu",
) -> None:
    for name in ("scratch", HISTORY):
        (work / name).mkdir(parents=True, exist_ok=True)
    with repeatable(augmenter.device):
        state = augmenter.fit(Training(samples, image_sets, inputs, seed, work / "scratch", work / HISTORY, device))
    if not hasattr(state, "items") or not all(isinstance(each, np.ndarray | np.generic) for each in state.values()):
        raise ValueError("fit must return a dict of numpy arrays")
    if spoilt := [name for name, each in state.items() if not np.isfinite(each).all()]:
        raise ValueError(f'"{spoilt[0]}" holds NaN or infinity')
    save_file({name: np.array(each, order="C") for name, each in state.items()}, folder / STATE_FILE)
    shutil.move(work / HISTORY, folder / HISTORY)
    shutil.rmtree(work)
