"""`inspect`, `export` and `frames`."""

import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import click

from augforge.cli.common import (
    Command,
    data_options,
    data_set_option,
    is_recipe,
    json_option,
    show,
    show_json,
    show_table,
)
from augforge.errors import UserError, plural

EXAMPLES = 5


@click.command(cls=Command)
@click.argument("data", type=click.Path())
@data_set_option
@json_option
def inspect(data: str, overrides: tuple[str, ...], as_json: bool) -> None:
    """Count a dataset, and find its faults, duplicates and leaks.

    DATA may also be a run or a recipe. The exit status is 2 if a fault would stop a run.
    """
    from augforge.data.audit import audit
    from augforge.data.load import gather

    source = gather(*data_options(data, overrides))
    report = audit(source)
    if as_json:
        show_json(report)
    else:
        show(f"{source.name}: read as {source.format}\n")
        _show_counts(report)
        _show_findings(report)
    if errors := source.problems.of("error"):
        show(f"error: {plural(len(errors), 'fault')} would stop a run. The first: {errors[0]}", err=True)
        sys.exit(UserError.exit_status)


def _show_counts(report: dict[str, Any]) -> None:
    splits, columns = report["splits"], ("images", "boxes", "backgrounds", "not_annotated", "leaked")
    header = ["split", *(key.replace("_", " ") for key in columns)]
    show_table(header, ([split, *(counts[key] for key in columns)] for split, counts in splits.items()))
    counts = {name: [each["classes"][name] for each in splits.values()] for name in report["classes"]}
    if total := sum(map(sum, counts.values())):
        show()
        show_table(
            ["class", *splits, "share"], ([name, *each, f"{sum(each) / total:.1%}"] for name, each in counts.items())
        )
    if sizes := report["box_sizes"]:
        show(
            f"\nBox sides: {sizes['min_px']:g} to {sizes['max_px']:g} px, median {sizes['median_px']:g}. "
            f"{sizes['small']:,} small (under 32), {sizes['medium']:,} medium, {sizes['large']:,} large (over 96)."
        )


def _show_findings(report: dict[str, Any]) -> None:
    groups = report["duplicates"]
    images, disagree = (
        sum(len(group["images"]) for group in groups),
        sum(group["labels_disagree"] for group in groups),
    )
    found = f"{plural(images, 'image')} in {plural(len(groups), 'group')}; labels disagree in {disagree:,}"
    show(f"\nNear-duplicates: {found if groups else 'none'}.")
    if report["leaks"]:
        show(f"Leaks: {plural(len(report['leaks']), 'held-out image')} with a near-duplicate in train.")
        show("Checks leave them out, and `split: {}` under `data:` makes splits that do not leak.")
    kinds = defaultdict(list)
    for problem in report["problems"]:
        kinds[problem["severity"], problem["kind"]].append(problem)
    for (severity, kind), problems in sorted(kinds.items(), key=lambda item: "ewn".index(item[0][0][0])):
        show(f"\n{severity}: {kind.replace('_', ' ')} ({len(problems):,})")
        for problem in problems[:EXAMPLES]:
            show(f"  {problem['file']}{':' + str(problem['line']) if problem['line'] else ''}: {problem['message']}")
        if len(problems) > EXAMPLES:
            show(f"  and {len(problems) - EXAMPLES:,} more; --json lists them all.")
    if not kinds:
        show("No label faults.")


@click.command(cls=Command)
@click.argument("data", metavar="RUN", type=click.Path())
@click.option(
    "--format",
    "target",
    required=True,
    help="The layout to write.",
    type=click.Choice(["yolo", "coco", "voc", "imagefolder"]),
)
@click.option("--to", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write.")
@click.option("--drop-leaked", is_flag=True, help="Leave out held-out images with a near-duplicate in train.")
@data_set_option
def export(data: str, target: str, to: Path, drop_leaked: bool, overrides: tuple[str, ...]) -> None:
    """Write a run, or any dataset, for another trainer."""
    from augforge.api import report_problems
    from augforge.data.export import export as write
    from augforge.data.export import refuse_inside_source
    from augforge.data.load import load
    from augforge.data.locate import is_run
    from augforge.engine.review import rejected

    if is_recipe(data):
        raise UserError(f"{data} is a recipe. Export the run that it makes, such as runs/{Path(data).stem}.")
    options, seed = data_options(data, overrides)
    refuse_inside_source(to, options)
    source = load(options, seed)
    report_problems(source)
    runs = [each for path in options.local_paths() for each in (path, path.parent) if is_run(each)]
    done = write(source, target, to, drop_leaked, {key for run in runs for key in rejected(run)})
    show_table(
        ["split", "images", "boxes"], ([split, count, done.boxes[split]] for split, count in done.images.items())
    )
    if done.rejected:
        show(f"Left out {plural(done.rejected, 'image')} tagged reject.")
    if done.not_annotated:
        show(f'Left out {plural(done.not_annotated, "image")} not annotated: no label would teach "nothing here".')
    if done.leaked:
        outcome = "were left out" if drop_leaked else "will flatter scores; --drop-leaked leaves them out"
        show(f"Held-out images with a near-duplicate in train ({done.leaked:,}) {outcome}.")
    if target == "yolo" and not done.images.keys() >= {"train", "validation"}:
        show(
            "warning: Ultralytics needs a train and a val split, so one split stands for both and its scores will "
            "mean nothing. --set 'data.split={}' makes real ones; for a run, give that to `augforge run`.",
            err=True,
        )
    show(f"Wrote {to / 'data.yaml' if target == 'yolo' else to}")


@click.command(cls=Command)
@click.argument("videos", metavar="VIDEO...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--to", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write.")
@click.option(
    "--every", default=1.0, show_default=True, type=click.FloatRange(min=0.001), help="Seconds between frames."
)
@click.option("--keep-duplicates", is_flag=True, help="Keep frames that look like earlier ones.")
def frames(videos: tuple[Path, ...], to: Path, every: float, keep_duplicates: bool) -> None:
    """Extract frames from video, to label."""
    from augforge.data.frames import extract

    results = extract(videos, to, every, keep_duplicates)
    show_table(
        ["video", "frames", "near-duplicates dropped"],
        ([each.video, each.written, each.duplicates] for each in results),
    )
    show(f"Wrote {to}")
