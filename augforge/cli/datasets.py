"""`inspect`, `export` and `frames`."""

import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import click

from augforge.cli.common import Command, data_set_option, json_option, plugin_option, show, show_json, show_table
from augforge.errors import UserError, plural

EXAMPLES = 5


@click.command(cls=Command)
@click.argument("data", type=click.Path())
@data_set_option
@plugin_option
@json_option
def inspect(data: str, overrides: tuple[str, ...], plugins: tuple[str, ...], as_json: bool) -> None:
    """Count a dataset, and find its faults, duplicates and leaks.

    DATA may also be a run or a recipe. The exit status is 2 if a fault would stop a run.
    """
    from augforge.data.audit import audit
    from augforge.data.load import gather
    from augforge.recipe.data_argument import data_options

    source = gather(*data_options(data, overrides), plugins=plugins)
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
    splits, usual = report["splits"], ("images", "boxes", "backgrounds", "not_annotated", "leaked")
    extra = ["crowd_regions"] if any(counts["crowd_regions"] for counts in splits.values()) else []
    columns = [*usual, *extra]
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
    if shapes := report["shapes"]:
        found = ", ".join(f"{count:,} with {shape}" for shape, count in shapes.items())
        show(f"Objects: {found}. The task is {report['task']}.")
    if skeleton := report["skeleton"]:
        pairs = list(skeleton["flip_idx"] or ()) or "not known, so flips are refused"
        show(f"Keypoints: {', '.join(skeleton['names'])}. flip_idx: {pairs}.")


def _show_leaks(report: dict[str, Any]) -> None:
    if leaks := len(report["leaks"]):
        show(f"Leaks: {plural(leaks, 'held-out image')} with a near-duplicate in train. Checks leave them out.")
    sharing = {split: count for split, count in report["share_a_video_with_train"].items() if count}
    if sharing:
        images = plural(sum(sharing.values()), "held-out image")
        counts = ", ".join(f"{split} {count:,}" for split, count in sharing.items())
        show(f"Videos: {images} from a video that is also in train ({counts}). New footage may score lower.")
    if leaks or sharing:
        show("Under `data:`, `split: {}` pools all the images and makes new splits that do not leak.")
        if "test" in report["splits"]:
            show("`split: {train: 0.85, validation: 0.15}` remakes those two, and leaves test as it is.")


def _show_findings(report: dict[str, Any]) -> None:
    groups = report["duplicates"]
    images, disagree = (
        sum(len(group["images"]) for group in groups),
        sum(group["labels_disagree"] for group in groups),
    )
    found = f"{plural(images, 'image')} in {plural(len(groups), 'group')}; labels disagree in {disagree:,}"
    show(f"\nNear-duplicates: {found if groups else 'none'}.")
    _show_leaks(report)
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


def _writers(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from augforge.interfaces.registry import Registry

    return [spec.name for spec in Registry().specs if spec.kind == "writer" and spec.name.startswith(typed)]


@click.command(cls=Command)
@click.argument("data", metavar="RUN", type=click.Path())
@click.option(
    "--format",
    "target",
    required=True,
    metavar="NAME",
    help="yolo, coco, rfdetr, voc, imagefolder, or a plugin's writer.",
    shell_complete=_writers,
)
@click.option("--to", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write.")
@click.option(
    "--task",
    type=click.Choice(["detect", "segment", "pose", "obb"]),
    help="Write boxes, polygons, keypoints or oriented boxes.  [default: the data's own task]",
)
@click.option(
    "--drop-leaked/--keep-leaked",
    default=None,
    help="Held-out images with a near-duplicate in train.  [default: drop them from a run, keep them in a dataset]",
)
@data_set_option
@plugin_option
def export(
    data: str,
    target: str,
    to: Path,
    task: Any,
    drop_leaked: bool | None,
    overrides: tuple[str, ...],
    plugins: tuple[str, ...],
) -> None:
    """Write a run, or any dataset, for another trainer."""
    from augforge.data.export import describe_left_out
    from augforge.engine.exporting import export_data

    done = export_data(data, target, to, task, drop_leaked, overrides, plugins)
    show_table(
        ["split", "images", "boxes"], ([split, count, done.boxes[split]] for split, count in done.images.items())
    )
    for line in describe_left_out(done.left_out):
        show(line)
    if done.leaks_kept:
        show(
            f"Held-out images with a near-duplicate in train ({done.leaks_kept:,}) will flatter scores; "
            "--drop-leaked leaves them out."
        )
    show(f"Wrote {done.path}" + ("" if done.task == "detect" else f", for the task {done.task}"))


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
