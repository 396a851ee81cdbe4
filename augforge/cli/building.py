"""`run`, `preview` and `init`."""

import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from augforge.cli.common import (
    Command,
    address_option,
    data_option,
    data_set_option,
    device_option,
    executor_option,
    plugin_option,
    quick_option,
    recipe_argument,
    script_option,
    set_option,
    show,
    show_table,
    workers_option,
)
from augforge.cli.scores import show_checks
from augforge.errors import UserError, plural

if TYPE_CHECKING:
    from augforge.engine.run import StoredRun

MEANINGS = {
    "redrawn": "draws that were made again, as they lost every box or left a visible object without one.",
    "rejected": "draws that a step refused, such as a frame in which the teacher found nothing. Each is tried again.",
    "skipped": "outputs that were given up, as every draw failed. run.json lists them, with reasons.",
}


@click.command(cls=Command)
@recipe_argument
@data_option
@click.option("--out", type=click.Path(path_type=Path), help="The run folder.  [default: runs/<recipe name>]")
@set_option
@plugin_option
@script_option
@click.option("--no-checks", is_flag=True, help="Build the dataset only.")
@quick_option
@click.option("--plan", is_flag=True, help="Print the stages, what is cached and what each should take, and stop.")
@workers_option
@device_option
@executor_option
@address_option
@click.option("--overwrite", is_flag=True, help="Replace another recipe's run in --out.")
def run(
    recipe: str,
    data: str | None,
    out: Path | None,
    overrides: tuple[str, ...],
    plugins: tuple[str, ...],
    script: str | None,
    no_checks: bool,
    quick: bool,
    plan: bool,
    workers: int | None,
    device: str,
    executor: str | None,
    address: str | None,
    overwrite: bool,
) -> None:
    """Build a recipe's dataset and run its checks.

    RECIPE is a file, or the name of a shipped recipe, such as demo or deeptrash.
    """
    from augforge import api
    from augforge.interfaces.local import with_script
    from augforge.recipe.load import load_recipe

    loaded = load_recipe(recipe, overrides, data, with_script(plugins, script), quick)
    where: dict[str, Any] = {"workers": workers, "device": device, "executor": executor, "address": address}
    where |= {"out": out, "checks": not no_checks, "overwrite": overwrite}
    if plan:
        show(str(api.plan(loaded, **where)))
        return
    finished = api.run(loaded, **where)
    _show_counts(finished)
    show_checks(finished, [] if no_checks else loaded.checks)
    path = finished.path
    show(f"\nThe dataset is in {path / 'dataset'}, and the report is {path / 'report.html'}. Next:")
    show(
        f"  {shlex.join(['augforge', 'view', str(path)])}{'' if find_spec('fiftyone') else '  # needs the view extra'}"
    )
    if quick:
        again = [*loaded.command[:-1], *(["--out", str(out)] if out else [])]
        show(f"  {shlex.join(['augforge', 'run', *again])}  # in full")
    target = "yolo" if finished.manifest["splits"]["train"]["boxes"] else "imagefolder"
    show(f"  {shlex.join(['augforge', 'export', str(path), '--format', target, '--to', f'{path}-{target}'])}")


def _show_counts(finished: StoredRun) -> None:
    from augforge.data.footage import describe_left_out

    manifest = finished.manifest
    columns = ("rows", "boxes", "boxes_clipped", "boxes_dropped", "redrawn", "rejected", "skipped")
    rows = [[f"train/{name}", *(counts[key] for key in columns)] for name, counts in manifest["branches"].items()]
    held_out = {split: counts for split, counts in manifest["splits"].items() if split != "train"}
    rows += [[split, counts["rows"], counts["boxes"], *[""] * 5] for split, counts in held_out.items()]
    show_table(["", *(key.removeprefix("boxes_") for key in columns)], rows)
    for key, meaning in MEANINGS.items():
        if any(counts[key] for counts in manifest["branches"].values()):
            show(f"{key.removeprefix('boxes_')}: {meaning}")
    for name, counts in manifest["branches"].items():
        if counts["unchanged"]:
            show(f"{name}: {plural(counts['unchanged'], 'output')} equal to the source, as no transform changed it.")
        if left_out := describe_left_out(counts.get("left_out", {})):
            show(f"{name}: left out {left_out}, so that the held-out set stays whole.")
    for step, folder in manifest["fits"].items():
        show(f"{step}: its fit is in {finished.path / folder}")
    if rejected := finished.corrections.counts()["rejected"]:
        show(f"{plural(rejected, 'image')} rejected in review will be left out of exports and checks.")
    for split, counts in held_out.items():
        if counts["leaked"]:
            show(f"{split}: {counts['leaked']:,} of {counts['rows']:,} leak into training. Checks leave them out.")


@click.command(cls=Command)
@recipe_argument
@data_option
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="[default: preview-<recipe name>.png]")
@set_option
@plugin_option
@click.option("--count", default=6, show_default=True, type=click.IntRange(1, 64), help="Source images.")
@click.option("--fit", is_flag=True, help="Wait for long fits, such as a GAN's, to show their branches too.")
@quick_option
@device_option
def preview(
    recipe: str,
    data: str | None,
    out: Path | None,
    overrides: tuple[str, ...],
    plugins: tuple[str, ...],
    count: int,
    fit: bool,
    quick: bool,
    device: str,
) -> None:
    """Draw a few outputs of each branch beside their sources."""
    from augforge import api
    from augforge.recipe.load import load_recipe
    from augforge.views.preview import is_preview, save_sheet

    loaded = load_recipe(recipe, overrides, data, plugins, quick)
    out = out or Path(f"preview-{loaded.name}.png")
    if out.exists() and not is_preview(out):
        raise UserError(f"{out} exists and is not a preview. Choose another --out.")
    sheet = api.preview(loaded, count=count, fit=fit, device=device)
    out.parent.mkdir(parents=True, exist_ok=True)
    save_sheet(sheet, out)
    show(str(out))


@click.command(cls=Command)
@click.argument("data", type=click.Path())
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="[default: <dataset name>.yaml]")
@click.option("--footage", type=click.Path(), help="Unlabelled images or video, for a model to label.")
@data_set_option
@plugin_option
def init(
    data: str, out: Path | None, footage: str | None, overrides: tuple[str, ...], plugins: tuple[str, ...]
) -> None:
    """Write a commented starting recipe that suits a dataset."""
    from dataclasses import replace

    from augforge.data.load import gather
    from augforge.data.problems import Problems
    from augforge.engine.loading import report_problems
    from augforge.recipe.data_argument import data_options
    from augforge.recipe.starter import recipe_name, starter_recipe

    out = out or Path(f"{recipe_name(data)}.yaml")
    if out.exists():
        raise UserError(f"{out} exists. Choose another --out.")
    options, seed = data_options(data, overrides)
    source = gather(options, seed, plugins=plugins)
    if not source.splits:
        source.problems.raise_errors("Fix them and try again.")
    faults = Problems(source.problems.of("error") if options.on_error == "stop" else [])
    others = Problems(each for each in source.problems if not faults or each.severity != "error")
    report_problems(replace(source, problems=others))
    starter = starter_recipe(source, options, seed, bool(find_spec("ultralytics")), footage)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(starter.text, encoding="utf-8")
    for note in starter.notes:
        show(note)
    try:
        faults.raise_errors(f"A run stops until you fix them, or uncomment `on_error: skip` in {out} to go without.")
    except UserError as error:
        show(f"warning: {error}", err=True)
    show(f"Wrote {out}. Next:")
    for command in ("preview", "run"):
        show(f"  {shlex.join(['augforge', command, str(out)])}")
