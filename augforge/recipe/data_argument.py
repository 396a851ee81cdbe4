"""A command's DATA argument, which may also be a recipe, to use its `data:` section."""

import re
from collections.abc import Sequence
from pathlib import Path

from augforge.data.options import DataOptions
from augforge.recipe.load import NO_BRANCHES, load_recipe


def is_recipe(name: str) -> bool:
    path = Path(name)
    is_yaml = path.suffix.lower() in (".yaml", ".yml") and path.is_file()
    return is_yaml and re.search(rb"^\W*branches\W*:", path.read_bytes(), re.M) is not None


def data_options(data: str, overrides: Sequence[str] = ()) -> tuple[DataOptions, int]:
    """Its options and seed."""
    if is_recipe(data):
        recipe = load_recipe(data, [*overrides, NO_BRANCHES, "checks=[]"])
    else:
        recipe = load_recipe({"data": data, "branches": {"original": {}}}, overrides)
    return recipe.data, recipe.seed
