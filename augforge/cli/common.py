"""What all commands share: exit statuses, common options, and plain output."""

import json
import re
import sys
import traceback
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from augforge.errors import AugforgeError, storage_trouble


def _remember_debug(context: click.Context, _: click.Parameter, value: bool) -> None:
    context.meta["debug"] = value or context.meta.get("debug", False)


debug_option = click.option(
    "--debug", is_flag=True, expose_value=False, callback=_remember_debug, help="Show a traceback on failure."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
quick_option = click.option("--quick", is_flag=True, help="A first answer: fits and checks get a small budget.")
device_option = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda, cuda:N or mps.")
workers_option = click.option(
    "--workers", type=click.IntRange(min=1), help="The most cores to use.  [default: all, up to 16]"
)
executor_option = click.option(
    "--executor", type=click.Choice(["local", "ray"]), help="What runs the work.  [default: local]"
)
address_option = click.option("--address", metavar="HOST:PORT", help="A Ray cluster to use, in place of a local Ray.")
data_option = click.option("--data", metavar="DATA", type=click.Path(), help="Use this data in place of the recipe's.")
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change the recipe: branches.classical.copies=4."
)
plugin_option = click.option(
    "--plugin", "plugins", multiple=True, type=click.Path(dir_okay=False), help="Use the plugins in this Python file."
)
script_option = click.option(
    "--script", type=click.Path(dir_okay=False), help="Your own training program, to give the verdict with."
)
data_set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Give a data option: data.box_format=xyxy."
)


class Command(click.Command):
    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        debug_option(self)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except click.ClickException, click.exceptions.Exit, BrokenPipeError:
            raise
        except KeyboardInterrupt:
            message, status = "interrupted. Finished work is kept; the same command goes on from there.", 1
        except Exception as error:
            if context.meta["debug"]:
                traceback.print_exc()
            if trouble := storage_trouble(error):
                message, status = trouble, 1
            elif isinstance(error, AugforgeError):
                message, status = str(error), error.exit_status
            else:
                message, status = f"{type(error).__name__}: {error}\n--debug shows where.", 1
        show(f"error: {message}", err=True)
        sys.exit(status)


def _recipes(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str] | list[CompletionItem]:
    shipped = [path.name.removesuffix(".yaml") for path in files("augforge_recipes").iterdir() if ".yaml" in path.name]
    here = [str(path) for path in Path().glob("*.y*ml")]
    return sorted(name for name in (*shipped, *here) if name.startswith(typed)) or [CompletionItem(typed, "file")]


recipe_argument = click.argument("recipe", shell_complete=_recipes)


def show(text: str = "", err: bool = False) -> None:
    """Names from a dataset are printed as text, never as terminal codes."""
    click.echo(
        re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text), err=err
    )


def show_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first column is text; the others are numbers, aligned right."""
    cells = [list(header), *([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        show("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:], strict=True)]).rstrip())
