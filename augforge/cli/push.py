"""The `push` command."""

import click

from augforge.cli.common import Command, show


@click.command(cls=Command)
@click.argument("path", metavar="RUN", type=click.Path())
@click.argument("repository", metavar="REPO")
@click.option("--public", is_flag=True, help="Let anyone see it.  [default: private]")
def push(path: str, repository: str, public: bool) -> None:
    """Upload a run's reviewed dataset to the Hugging Face Hub.

    REPO is a name such as you/litter. Log in first, with `hf auth login`.
    """
    from augforge import pushing

    show(f"Uploaded to {pushing.push(path, repository, public=public)} ({'public' if public else 'private'})")
