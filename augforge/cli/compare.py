"""The `compare` command."""

from pathlib import Path
from typing import Any

import click

from augforge.cli.common import Command, data_set_option, json_option, plugin_option, show, show_json

ARMS = ("--baseline", "--augmented")


class ManyFiles(Command):
    def parse_args(self, context: click.Context, words: list[str]) -> list[str]:
        """click gives an option one value, and a shell's `*` gives it many."""
        spelt_out, arm = list[str](), None
        for word in words:
            if word.startswith("-"):
                arm = word if word in ARMS else None
            elif arm and spelt_out[-1] != arm:
                spelt_out.append(arm)
            spelt_out.append(word)
        return super().parse_args(context, spelt_out)


def _arm(name: str, help: str) -> Any:
    return click.option(name, multiple=True, required=True, metavar="FILE...", type=click.Path(), help=help)


@click.command(cls=ManyFiles)
@click.argument("data", type=click.Path())
@_arm("--baseline", "Predictions without the augmentation: a file or folder for each seed.")
@_arm("--augmented", "Predictions with it, for the same seeds in the same order.")
@click.option("--split", default="validation", show_default=True, type=click.Choice(["validation", "test"]))
@click.option("--class", "classes", multiple=True, metavar="NAME", help="Give the verdict about these classes only.")
@click.option("--report", default="comparison.html", show_default=True, type=click.Path(dir_okay=False, path_type=Path))
@data_set_option
@plugin_option
@json_option
def compare(data: str, as_json: bool, **options: Any) -> None:
    """Give the verdict from any model's predictions.

    DATA is the run or dataset whose held-out images they are on. Predictions are COCO results against augforge's COCO
    export, or folders of YOLO text files with confidences.
    """
    from augforge import comparing
    from augforge.evaluation.results import verdict_summary

    result = comparing.compare(data, **options)
    if as_json:
        show_json(result)
    else:
        show("\n".join([*verdict_summary(result), f"The report is {options['report']}."]))
