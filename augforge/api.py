"""What the commands do, for Python: above all `run`, from a recipe and its data to a scored dataset."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image

from augforge.data.audit import audit
from augforge.data.export import Exported
from augforge.data.load import gather
from augforge.data.options import TaskName
from augforge.data.splits import mark_leaks
from augforge.data.tree import is_clutter
from augforge.engine.build import build, origin
from augforge.engine.exporting import export_data
from augforge.engine.fit import Fitter
from augforge.engine.folder import REPORT, RunFolder
from augforge.engine.loading import load_source, recipe_and_data, source_with_train
from augforge.engine.reviewed_source import apply_review
from augforge.engine.run import StoredRun
from augforge.engine.shard import prepare_worker
from augforge.errors import UserError, suggest
from augforge.evaluation.run_plan import RunPlan, plan_run
from augforge.evaluation.scoring import prepare_checks, run_checks
from augforge.execution.cluster import RayExecutor
from augforge.execution.executor import Executor
from augforge.execution.local import LocalExecutor
from augforge.interfaces.local import Local, with_script
from augforge.interfaces.outline import Outline
from augforge.progress import say
from augforge.recipe.data_argument import data_options
from augforge.recipe.load import NO_BRANCHES, Recipe, RecipeLike, load_recipe
from augforge.views.card import update_card
from augforge.views.preview import preview_sheet
from augforge.views.report import inline, write_report
from augforge.views.run_progress import showing_progress

EXECUTORS = ("local", "ray")


class Run(StoredRun):
    """`Run("runs/demo")` opens a run folder. `manifest` is its `run.json`."""

    def to_fiftyone(self) -> Any:
        """The run as a `fiftyone.Dataset`. Tags and corrections made in it are saved in the run folder."""
        from augforge.views.fiftyone import open_dataset

        return open_dataset(self)

    def export(
        self,
        to: str | Path,
        format: str = "yolo",
        *,
        task: TaskName | None = None,
        keep_leaked: bool = False,
        plugins: Sequence[Local] = (),
    ) -> Exported:
        """Write it for another trainer, as its review leaves it. Give the trainer the result's `path`."""
        return export_data(str(self.path), format, Path(to).expanduser(), task, not keep_leaked, plugins=plugins)

    def _repr_html_(self) -> str | None:
        """In a notebook, its report."""
        return inline(path.read_text("utf-8")) if (path := self.path / REPORT).is_file() else None


def run(
    recipe: RecipeLike | Recipe,
    data: Any = None,
    out: str | Path | None = None,
    *,
    overrides: Sequence[str] = (),
    plugins: Sequence[Local] = (),
    checks: bool = True,
    quick: bool = False,
    workers: int | None = None,
    device: str = "auto",
    overwrite: bool = False,
    executor: str | None = None,
    address: str | None = None,
    script: str | Path | None = None,
) -> Run:
    """Build a recipe's dataset and run its checks.

    `recipe` is a file, a shipped recipe's name or a mapping. `data` replaces the recipe's: a path, a Hub id,
    a `datasets.Dataset` or a `DatasetDict`. `overrides` are `KEY=VALUE` strings, as for `--set`.
    `plugins` are classes or files that are not installed. `executor` is `local` or `ray`, which `address` implies.
    `script` is your own training program, for the `command` detector. `quick` gives fits and checks a small budget.
    """
    recipe, in_memory = recipe_and_data(recipe, data, overrides, with_script(plugins, script), quick)
    folder = _folder_for(recipe, out)
    with open_executor(device, workers, executor, address, folder.cluster) as opened:
        _warm_up(opened, recipe, folder)
        fitter, identity, left_out = _prepared(recipe, in_memory, folder, opened, checks)
        with folder.locked():
            if not overwrite:
                folder.refuse_other_run(identity)
            say(str(stages := plan_run(fitter, folder, left_out)))
            with showing_progress(stages, fitter, folder) as fit_ended:
                build(fitter, folder, identity, fit_ended=fit_ended)
            return _scored(Run(folder.path), recipe, opened, left_out)


def plan(
    recipe: RecipeLike | Recipe,
    data: Any = None,
    out: str | Path | None = None,
    *,
    overrides: Sequence[str] = (),
    plugins: Sequence[Local] = (),
    checks: bool = True,
    quick: bool = False,
    workers: int | None = None,
    device: str = "auto",
    overwrite: bool = False,
    executor: str | None = None,
    address: str | None = None,
    script: str | Path | None = None,
) -> RunPlan:
    """The stages that `run` would go through, with the same arguments. It builds nothing, and leaves `out` alone."""
    recipe, in_memory = recipe_and_data(recipe, data, overrides, with_script(plugins, script), quick)
    folder = _folder_for(recipe, out)
    with TemporaryDirectory() as shared, open_executor(device, workers, executor, address, Path(shared)) as opened:
        fitter, identity, left_out = _prepared(recipe, in_memory, folder, opened, checks)
        if not overwrite:
            folder.refuse_other_run(identity)
        return plan_run(fitter, folder, left_out)


def _folder_for(recipe: Recipe, out: str | Path | None) -> RunFolder:
    return RunFolder(Path(out or Path("runs", recipe.name)).expanduser())


def _warm_up(executor: Executor, recipe: Recipe, folder: RunFolder) -> None:
    """Workers start while the data is read, if shards are sure to be the first work. A rerun may need none."""
    builds_first = recipe.steps and not any(step.learns or step.plugin.isolated for step in recipe.steps)
    if builds_first and not (folder.path / "run.json").exists():
        executor.warm_up(partial(prepare_worker, recipe.steps))


def _prepared(
    recipe: Recipe, in_memory: Any, folder: RunFolder, executor: Executor, checks: bool
) -> tuple[Fitter, dict[str, str | None], dict[str, str] | None]:
    """All that can be refused before any work. It gives the run's origin, and the checks to leave out."""
    _refuse_out_among_data(recipe, folder)
    folder.refuse_foreign_files()
    source = source_with_train(recipe, in_memory)
    identity = origin(recipe, source, folder)
    fitter = Fitter(recipe, source, executor, folder.fits, reviewed=apply_review(source, recipe, folder.path))
    mark_leaks(source.records()[len(source.splits["train"]) :], fitter.beyond_training)
    outline = replace(fitter.outline(), fitted_on=fitter.beyond_training)
    return fitter, identity, prepare_checks(recipe, outline) if checks else None


def _scored(finished: Run, recipe: Recipe, executor: Executor, left_out: dict[str, str] | None) -> Run:
    """`left_out` is None where no check is to run. The report is written before each, and even if one fails."""
    report = partial(write_report, finished, recipe.checks)
    try:
        if left_out is not None:
            run_checks(finished.for_checks(executor, recipe.plugins), recipe.checks, left_out, report)
    finally:
        report()
        update_card(finished)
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
    quick: bool = False,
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
        recipe = load_recipe(name, [*earlier, *overrides, NO_BRANCHES], plugins=plugins, quick=quick)
    else:
        recipe = load_recipe(manifest["recipe"], [*overrides, NO_BRANCHES], plugins=plugins, quick=quick)
    kinds = manifest["has_boxes"], manifest["has_labels"]
    left_out = prepare_checks(recipe, Outline.of(manifest["splits"], finished.branches, finished.classes, *kinds))
    folder = RunFolder(finished.path)
    folder.refuse_foreign_files()
    for note in finished.corrections.notes():
        say(f"note: {note}")
    with open_executor(device, workers, executor, address, folder.cluster) as opened, folder.locked():
        return _scored(finished, recipe, opened, left_out), recipe


def inspect(data: str | Path, *, overrides: Sequence[str] = (), plugins: Sequence[Local] = ()) -> dict[str, Any]:
    """A dataset's counts, faults, duplicates and leaks, as `augforge inspect --json` gives them."""
    return audit(gather(*data_options(str(data), overrides), plugins=plugins))


def preview(
    recipe: RecipeLike | Recipe,
    data: Any = None,
    *,
    count: int = 6,
    fit: bool = False,
    overrides: Sequence[str] = (),
    plugins: Sequence[Local] = (),
    quick: bool = False,
    device: str = "auto",
) -> Image.Image:
    """A sheet of `count` sources, each beside a few of its outputs.

    A branch that needs a long fit, such as a GAN's, is shown only if that is cached, or with `fit`. The other arguments
    are those of `run`.
    """
    if count < 1:
        raise UserError("the count must be at least 1.")
    recipe, in_memory = recipe_and_data(recipe, data, overrides, plugins, quick)
    with open_executor(device, None, None, None, Path()) as executor:
        source = load_source(recipe, in_memory)
        reviewed = apply_review(source, recipe, Path("runs", recipe.name))
        return preview_sheet(recipe, source, executor, count, reviewed, fit)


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
