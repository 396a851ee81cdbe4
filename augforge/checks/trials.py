"""What each arm trains on and what all arms are scored on: the rules that `yolo` and `classifier` share."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from augforge.checks.material import Material, material_of
from augforge.checks.verdict import MAX_SEEDS
from augforge.data.problems import Problems
from augforge.data.records import Record, Source
from augforge.data.splits import deal, mark_leaks
from augforge.devices import default_workers
from augforge.engine.build import build
from augforge.engine.builder import Processes
from augforge.engine.fit import Fitter
from augforge.engine.folder import RunFolder
from augforge.engine.run import Run
from augforge.errors import UserError, plural
from augforge.plugin import OptionError, Options, Outline, suggest
from augforge.progress import say
from augforge.recipe.load import load_recipe

BASELINE = "baseline"
Branches = Annotated[list[str], Field(min_length=1)]


class TrialOptions(Options):
    seeds: int = Field(default=3, ge=1, le=MAX_SEEDS)
    """Trainings of each arm. One gives no verdict."""
    split: Literal["validation", "test"] = "validation"
    """The held-out split to score. Keep test for the final figure."""
    arms: dict[str, Branches] | None = Field(default=None, min_length=1)
    """Named sets of branches, each compared with the baseline. The default is one arm of all branches."""
    baseline: Branches | None = None
    """Branches to use as the baseline, in place of the source training split."""
    folds: int | None = Field(default=None, ge=2, le=20)
    """Cross-validate over the train and validation images, rebuilding the recipe within each fold."""


@dataclass
class Trial:
    """Without folds there is one. A held-out record is `leaked` if any arm could have learnt from its twin."""

    arms: dict[str, list[Record]]
    held_out: list[Record]
    material: Material


def require_held_out(outline: Outline, split: str, alternative: str) -> None:
    if outline.splits.get(split, 0) < 2:
        raise OptionError(
            f"it needs a {split} split with at least 2 images that did not leak into training or a step's fit. "
            f"Make one with `split: {{}}` under `data:`, {alternative}, or pass --no-checks."
        )


def check_trial_options(options: TrialOptions, outline: Outline) -> None:
    if not options.folds:
        require_held_out(outline, options.split, "cross-validate with `folds: 5`")
        if not outline.labelled.get(options.split):
            raise OptionError(f"the {options.split} split has no labelled object to score. Choose another `split`.")
    elif options.split == "test":
        raise OptionError("folds never touch the test split. Remove `folds` or `split`.", ("split",))
    if BASELINE in (options.arms or ()):
        raise OptionError(
            "that name is taken. To choose its branches, put `baseline:` beside `arms:`.", ("arms", BASELINE)
        )
    named = {("arms", name): branches for name, branches in (options.arms or {}).items()}
    for at, branches in [*named.items(), ((BASELINE,), options.baseline or [])]:
        for branch in branches:
            if branch not in outline.branches:
                raise OptionError(f'no branch "{branch}".{suggest(branch, outline.branches)}', at)


@contextmanager
def trials_of(run: Run, options: TrialOptions, device: str) -> Iterator[list[Trial]]:
    with ExitStack() as stack:
        material = stack.enter_context(material_of(run))
        if not options.folds:
            yield [_trial(material, material.split(options.split), options)]
            return
        trials = []
        for fold, held_out in _fold_runs(material, options.folds, device):
            trials.append(_trial(stack.enter_context(material_of(fold)), held_out, options))
        yield trials


def _trial(material: Material, held_out: list[Record], options: TrialOptions) -> Trial:
    def union(branches: list[str]) -> list[Record]:
        return [record for branch in dict.fromkeys(branches) for record in material.branches[branch]]

    arms = {BASELINE: union(options.baseline) if options.baseline else material.sources}
    arms |= {name: union(branches) for name, branches in (options.arms or {"augmented": material.run.branches}).items()}
    # The run has marked twins of its sources. An output can be a twin too, though its source is not.
    # Names are left out: an output shares its source's, and was compared under it when the run was built.
    seen = {record.digest: replace(record, id="") for records in arms.values() for record in records}
    mark_leaks(held_out, [*seen.values(), *material.fitted_on])
    return Trial(arms, held_out, material)


def _fold_runs(material: Material, folds: int, device: str) -> Iterator[tuple[Run, list[Record]]]:
    """Each fold's images, with a run that is built from the other folds alone."""
    run, groups = material.run, defaultdict(list)
    if run.manifest["source"].get("pasted"):
        raise UserError("the data holds pasted images, whose objects would cross the folds. Use their source data.")
    for split, records in (("train", material.sources), ("validation", material.split("validation"))):
        for record in records:
            groups[record.group].append(replace(record, id=f"{split}/{record.id}", leaked=False))
    if len(groups) < folds:
        raise UserError(f"the images form only {plural(len(groups), 'group')}, too few for {folds} folds.")
    recipe = load_recipe(run.manifest["recipe"] | {"checks": []}, plugins=run.plugins)
    parts = deal(list(groups.values()), {str(fold): 1.0 for fold in range(folds)}, len(run.classes), recipe.seed)
    for name, held_out in parts.items():
        say(f"Fold {int(name) + 1} of {folds}")
        train = [record for other, records in parts.items() if other != name for record in records]
        source = Source(f"fold {name}", "run", run.classes, {"train": train}, Problems())
        folder = RunFolder(material.folder / f"fold-{name}")
        with folder.locked():
            build(Fitter(recipe, source, device), folder, {}, Processes(run.workers or default_workers()))
        yield Run(folder.path, run.plugins, run.workers), held_out
