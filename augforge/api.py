"""`augforge.run()`: a recipe and its data to a scored dataset."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from augforge.data.load import load
from augforge.data.records import Source
from augforge.data.splits import mark_leaks
from augforge.data.tree import is_clutter
from augforge.engine.build import build, origin
from augforge.engine.fit import Fitter
from augforge.engine.folder import RunFolder
from augforge.engine.reviewed_rows import drop_rows, read_as_reviewed
from augforge.engine.reviewed_source import apply_review
from augforge.engine.run import StoredRun
from augforge.errors import UserError, plural, suggest
from augforge.evaluation.scoring import prepare_checks, run_checks
from augforge.execution.cluster import RayExecutor
from augforge.execution.executor import Executor
from augforge.execution.local import LocalExecutor
from augforge.interfaces.local import Local
from augforge.interfaces.outline import Outline
from augforge.progress import say
from augforge.recipe.load import NO_BRANCHES, Recipe, RecipeLike, load_recipe
from augforge.views.report import write_report

EXECUTORS = ("local", "ray")


class Run(StoredRun):
    """`Run("runs/demo")` opens a run folder. `manifest` is its `run.json`."""

    def to_fiftyone(self) -> Any:
        """The run as a `fiftyone.Dataset`. Tags and corrections made in it are saved in the run folder."""
        from augforge.views.fiftyone import open_dataset

        return open_dataset(self)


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
    in_memory = None if isinstance(data, str | Path) else data
    if not isinstance(recipe, Recipe):
        recipe = load_recipe(recipe, overrides, data if in_memory is None else None, plugins)
    if in_memory is not None:
        recipe = replace(recipe, data=recipe.data.at(None))
    folder = RunFolder(Path(out or Path("runs", recipe.name)).expanduser())
    with open_executor(device, workers, executor, address, folder.cluster) as opened:
        _refuse_out_among_data(recipe, folder)
        folder.refuse_foreign_files()
        source = _source_with_train(recipe, in_memory)
        identity = origin(recipe, source, folder)
        fitter = Fitter(recipe, source, opened, folder.fits, reviewed=apply_review(source, recipe, folder.path))
        mark_leaks(source.records()[len(source.splits["train"]) :], fitter.beyond_training)
        outline = replace(fitter.outline(), fitted_on=fitter.beyond_training)
        left_out = prepare_checks(recipe, outline) if checks else None
        with folder.locked():
            if not overwrite:
                folder.refuse_other_run(identity)
            build(fitter, folder, identity)
            return _scored(Run(folder.path), recipe, opened, left_out)


def _source_with_train(recipe: Recipe, in_memory: Any) -> Source:
    source = load_source(recipe, in_memory)
    if "train" not in source.splits:
        raise UserError(
            f"{source.name} has no train split, only {' and '.join(source.splits)}. Under `data:`, make splits with "
            f"`split: {{}}`, or train on one with `train: {{use: {next(iter(source.splits))}}}`."
        )
    return source


def _scored(finished: Run, recipe: Recipe, executor: Executor, left_out: dict[str, str] | None) -> Run:
    """`left_out` is None where no check is to run. The report is written even if one fails."""
    try:
        if left_out is not None:
            run_checks(finished.for_checks(executor, recipe.plugins), recipe.checks, left_out)
    finally:
        write_report(finished, recipe.checks)
    return finished


def open_executor(device: str, workers: int | None, name: str | None, address: str | None, shared: Path) -> Executor:
    if name not in (None, *EXECUTORS):
        raise UserError(f'no executor "{name}".{suggest(name, EXECUTORS)}')
    if name == "local" and address:
        raise UserError("--address names a Ray cluster, so it goes with --executor ray.")
    return RayExecutor(device, workers, address, shared) if name == "ray" or address else LocalExecutor(device, workers)


def check(
    path: str | Path,
    *,
    overrides: Sequence[str] = (),
    plugins: Sequence[Local] = (),
    workers: int | None = None,
    device: str = "auto",
    executor: str | None = None,
    address: str | None = None,
) -> tuple[Run, Recipe]:
    """Run the checks that a finished run lacks, or whose options have changed, without rebuilding it.

    They come from the run's recipe file as it is now or, if that is gone, from `run.json`.
    """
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
    for note in finished.corrections.notes():
        say(f"note: {note}")
    with open_executor(device, workers, executor, address, folder.cluster) as opened, folder.locked():
        return _scored(finished, recipe, opened, left_out), recipe


def load_source(recipe: Recipe, in_memory: Any = None) -> Source:
    source = load(recipe.data, recipe.seed, in_memory, recipe.plugins)
    drop_rows(source, read_as_reviewed(source, recipe.data))
    if source.has_boxes:
        recipe.check_boxes()
    report_problems(source)
    return source


def report_problems(source: Source) -> None:
    for problem in source.problems.of("note"):
        say(f"note: {problem}")
    for severity, outcome in (("error", "their images are skipped"), ("warning", "put right or left out")):
        if found := source.problems.of(severity):
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(each.kind for each in found).items())
            say(f"warning: {plural(len(found), 'fault')} in the data, {outcome} ({kinds}). See `augforge inspect`.")


def _refuse_out_among_data(recipe: Recipe, folder: RunFolder) -> None:
    out = folder.path.resolve()
    holds_other_files = (
        out.is_dir() and not folder.private.is_dir() and not all(is_clutter(each.name) for each in out.iterdir())
    )
    for path in recipe.data.local_paths():
        if path == out or path.is_relative_to(folder.dataset.resolve()):
            raise UserError(f"the run would be written over its own data, {path}. Choose another --out.")
        if holds_other_files and out.is_relative_to(path.parent if path.suffix in (".yaml", ".yml") else path):
            raise UserError(f"{folder.path} is one of the data's own folders. Choose an --out that is new or empty.")
