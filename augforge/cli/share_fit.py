"""The `share-fit` command."""

from pathlib import Path

import click

from augforge.cli.common import Command, show


@click.command("share-fit", cls=Command)
@click.argument("fit", type=click.Path(path_type=Path))
@click.option("--to", required=True, type=click.Path(path_type=Path), help="The folder to write.")
def share_fit(fit: Path, to: Path) -> None:
    """Save a GAN's fit without the thumbnails of its training images.

    FIT is a folder under a run's fits/. Others load the copy with `weights:`, and cannot check it for leaks.
    """
    from augforge.engine import fit_sharing

    fit_sharing.share_fit(fit, to)
    show(f"Saved to {to}, without thumbnails or samples. A GAN can still draw pictures like those that it learnt.")
