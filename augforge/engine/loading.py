"""A recipe's data, with its faults reported."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from augforge.data.load import load
from augforge.data.records import Source
from augforge.engine.reviewed_rows import drop_rows, read_as_reviewed
from augforge.errors import UserError, plural
from augforge.interfaces.local import Local
from augforge.progress import say
from augforge.recipe.load import Recipe, RecipeLike, load_recipe


def recipe_and_data(
    recipe: RecipeLike | Recipe, data: Any, overrides: Sequence[str], plugins: Sequence[Local], quick: bool = False
) -> tuple[Recipe, Any]:
    """The loaded recipe, and `data` if that is a dataset in memory and not a path."""
    in_memory = None if isinstance(data, str | Path) else data
    if not isinstance(recipe, Recipe):
        recipe = load_recipe(recipe, overrides, data if in_memory is None else None, plugins, quick)
    return recipe if in_memory is None else replace(recipe, data=recipe.data.at(None)), in_memory


def load_source(recipe: Recipe, in_memory: Any = None) -> Source:
    source = load(recipe.data, recipe.seed, in_memory, recipe.plugins)
    drop_rows(source, read_as_reviewed(source, recipe.data))
    if source.has_boxes:
        recipe.check_boxes()
    report_problems(source)
    return source


def report_problems(source: Source) -> None:
    for problem in source.problems.of("note"):
        say(f"note: {problem}")
    for severity, outcome in (("error", "their images are skipped"), ("warning", "put right or left out")):
        if found := source.problems.of(severity):
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(each.kind for each in found).items())
            say(f"warning: {plural(len(found), 'fault')} in the data, {outcome} ({kinds}). See `augforge inspect`.")


def source_with_train(recipe: Recipe, in_memory: Any) -> Source:
    source = load_source(recipe, in_memory)
    if "train" not in source.splits:
        raise UserError(
            f"{source.name} has no train split, only {' and '.join(source.splits)}. Under `data:`, make splits with "
            f"`split: {{}}`, or train on one with `train: {{use: {next(iter(source.splits))}}}`."
        )
    return source
