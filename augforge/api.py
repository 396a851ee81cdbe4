"""`augforge.run()`: a recipe and its data to a scored dataset."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from augforge.data.load import load
from augforge.data.records import Source
from augforge.data.splits import mark_leaks
from augforge.devices import check_device_name, default_workers, resolve_device
from augforge.engine.build import build, origin
from augforge.engine.builder import Builder, Processes
from augforge.engine.fit import Fitter
from augforge.engine.folder import RunFolder
from augforge.engine.run import Run
from augforge.engine.scoring import prepare_checks, run_checks
from augforge.errors import UserError, plural, suggest
from augforge.plugin import Outline
from augforge.plugin.local import Local
from augforge.progress import say
from augforge.recipe.load import NO_BRANCHES, Recipe, RecipeLike, load_recipe
from augforge.views.report import write_report

EXECUTORS = ("local", "ray")


def run(
    recipe: RecipeLike | Recipe,
    data: Any = None,
    out: str | Path | None = None,
    *,
    overrides: Sequence[str] = (),
    plugins: Sequence[Local] = (),
    checks: bool = True,
    workers: int | None = None,
    device: str = "auto",
    overwrite: bool = False,
    executor: str | None = None,
    address: str | None = None,
) -> Run:
    """Build a recipe's dataset and run its checks.

    `recipe` is a file, a shipped recipe's name or a mapping. `data` replaces the recipe's: a path, a Hub id,
    a `datasets.Dataset` or a `DatasetDict`. `overrides` are `KEY=VALUE` strings, as for `--set`.
    `plugins` are classes or files that are not installed. `executor` is `local` or `ray`, which `address` implies.
    """
    builder = _builder(executor, address, workers or default_workers())
    in_memory = None if isinstance(data, str | Path) else data
    if not isinstance(recipe, Recipe):
        recipe = load_recipe(recipe, overrides, data if in_memory is None else None, plugins)
    if in_memory is not None:
        recipe = replace(recipe, data=recipe.data.at(None))
    step_device = device_for(recipe, device)
    folder = RunFolder(Path(out or Path("runs", recipe.name)).expanduser())
    _refuse_own_output(recipe, folder)
    folder.refuse_foreign_files()
    source = _source_with_train(recipe, in_memory)
    identity = origin(recipe, source, folder)
    fitter = Fitter(recipe, source, step_device, folder.fits)
    mark_leaks(source.records()[len(source.splits["train"]) :], fitter.beyond_training)
    left_out = prepare_checks(recipe, replace(fitter.outline(), fitted_on=fitter.beyond_training)) if checks else None
    with folder.locked():
        if not overwrite:
            folder.refuse_other_run(identity)
        with builder as opened:
            build(fitter, folder, identity, opened)
        return _scored(Run(folder.path, recipe.plugins, workers), recipe, device, left_out)


def _source_with_train(recipe: Recipe, in_memory: Any) -> Source:
    source = load_source(recipe, in_memory)
    if "train" not in source.splits:
        raise UserError(
            f"{source.name} has no train split, only {' and '.join(source.splits)}. Under `data:`, make splits with "
            f"`split: {{}}`, or train on one with `train: {{use: {next(iter(source.splits))}}}`."
        )
    return source


def _scored(finished: Run, recipe: Recipe, device: str, left_out: dict[str, str] | None) -> Run:
    """`left_out` is None where no check is to run. The report is written even if one fails."""
    try:
        if left_out is not None:
            run_checks(finished, recipe.checks, device, left_out)
    finally:
        write_report(finished, recipe.checks)
    return finished


def _builder(executor: str | None, address: str | None, workers: int) -> AbstractContextManager[Builder]:
    if executor not in (None, *EXECUTORS):
        raise UserError(f'no executor "{executor}".{suggest(executor, EXECUTORS)}')
    if executor == "local" and address:
        raise UserError("--address names a Ray cluster, so it goes with --executor ray.")
    if executor != "ray" and not address:
        return nullcontext(Processes(workers))
    from augforge.engine.cluster import connected, require_ray

    require_ray()
    return connected(address, workers)


def check(
    path: str | Path,
    *,
    overrides: Sequence[str] = (),
    plugins: Sequence[Local] = (),
    workers: int | None = None,
    device: str = "auto",
) -> tuple[Run, Recipe]:
    """Run the checks that a finished run lacks, or whose options have changed, without rebuilding it.

    They come from the run's recipe file as it is now or, if that is gone, from `run.json`.
    """
    check_device_name(device)
    finished = Run(path)
    manifest = finished.manifest
    file = (finished.path / (manifest["fingerprints"]["recipe_file"] or "")).resolve()
    if manifest["shipped"] or file.is_file():
        name = manifest["name"] if manifest["shipped"] else file
        earlier = [each for each in manifest["overrides"] if each.startswith("checks")]
        recipe = load_recipe(name, [*earlier, *overrides, NO_BRANCHES], plugins=plugins)
    else:
        recipe = load_recipe(manifest["recipe"], [*overrides, NO_BRANCHES], plugins=plugins)
    kinds = manifest["has_boxes"], manifest["has_labels"]
    left_out = prepare_checks(recipe, Outline.of(manifest["splits"], finished.branches, finished.classes, *kinds))
    folder = RunFolder(finished.path)
    folder.refuse_foreign_files()
    with folder.locked():
        return _scored(Run(path, plugins, workers), recipe, device, left_out), recipe


def device_for(recipe: Recipe, device: str) -> str:
    """The device for the recipe's steps. If none needs it, `auto` is left as it is, and torch unloaded."""
    check_device_name(device)
    if device in ("auto", "cpu") and not any(branch.uses_device for branch in recipe.branches):
        return device
    return resolve_device(device)


def load_source(recipe: Recipe, in_memory: Any = None) -> Source:
    source = load(recipe.data, recipe.seed, in_memory)
    if source.has_boxes:
        recipe.check_boxes()
    report_problems(source)
    return source


def report_problems(source: Source) -> None:
    for problem in source.problems.of("note"):
        say(f"note: {problem}")
    for severity, outcome in (("error", "their images are skipped"), ("warning", "put right")):
        if found := source.problems.of(severity):
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(each.kind for each in found).items())
            say(f"warning: {plural(len(found), 'fault')} in the data, {outcome} ({kinds}). See `augforge inspect`.")


def _refuse_own_output(recipe: Recipe, folder: RunFolder) -> None:
    for path in recipe.data.local_paths():
        if path == folder.path.resolve() or path.is_relative_to(folder.dataset.resolve()):
            raise UserError(f"the run would be written over its own data, {path}. Choose another --out.")
