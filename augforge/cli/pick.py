"""The `pick` command."""

from pathlib import Path
from typing import Any

import click

from augforge.cli.common import Command, data_set_option, device_option, show
from augforge.errors import plural


@click.command(cls=Command)
@click.argument("data", type=click.Path())
@click.option("--count", type=click.IntRange(min=1), required=True, help="How many images to pick.")
@click.option("--to", type=click.Path(path_type=Path), required=True, help="A new folder to copy them to.")
@click.option("--footage", type=click.Path(), help="Pick from these images or videos, to go with DATA's labelled ones.")
@click.option(
    "--every", type=click.FloatRange(0, min_open=True), help="Seconds between a video's frames.  [default: 1]"
)
@click.option("--format", help="For a run: write the teacher's boxes too, as yolo, coco or voc.")
@data_set_option
@device_option
def pick(data: str, count: int, to: Path, **options: Any) -> None:
    """Copy the images most worth labelling from a folder, a video, a dataset or a run."""
    from augforge.picking.pick import pick as choose

    show(f"Wrote {plural(len(choose(data, count, to, **options)), 'image')} to {to}")
