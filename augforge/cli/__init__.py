"""The command line: parse, call, print. Commands import what they need when they run, so that help is instant."""

import atexit
import gc
import sys

import click

from augforge.cli import building, cache, compare, datasets, pick, plugins, push, scores, share_fit, view
from augforge.cli.common import Command, debug_option
from augforge.version import __version__


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="augforge")
@debug_option
def main() -> None:
    """Augment a small detection dataset, keep its boxes right, and score the result.

    Start with `augforge run demo`, or with `augforge init DATA` for your own data.
    DATA is a folder, a zip, a data.yaml, a Hub id, or `demo`.
    """
    # Imports and records make many objects that last, and searching them for cycles takes a fifth of a short command.
    gc.set_threshold(20_000)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # torch may load it, and it prints a list of the objects that are left at exit
        gc.freeze()


for _module in (building, cache, compare, datasets, pick, plugins, push, scores, share_fit, view):
    for _command in vars(_module).values():
        if isinstance(_command, Command):
            main.add_command(_command)
