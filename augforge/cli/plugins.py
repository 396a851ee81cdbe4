"""`plugins`, `schema` and `new-plugin`."""

import textwrap
from typing import TYPE_CHECKING, Any

import click

from augforge.cli.common import Command, json_option, plugin_option, show, show_json

if TYPE_CHECKING:
    from augforge.interfaces.registry import PluginSpec

KINDS = ("transform", "batch", "sampler", "trainable", "check", "detector", "reader", "writer")


@click.command("plugins", cls=Command)
@click.argument("name", required=False)
@plugin_option
@json_option
def list_plugins(name: str | None, plugins: tuple[str, ...], as_json: bool) -> None:
    """List the plugins of every kind, or show one's options."""
    from augforge.interfaces import hooks
    from augforge.interfaces.registry import Registry

    registry = Registry(plugins)
    if name:
        (show_json if as_json else _show_one)(_describe(registry.named(name)))
        return
    specs, problems = registry.working()
    groups = {f"{kind}s": [_describe(each) for each in specs if each.kind == kind] for kind in hooks.KINDS}
    if as_json:
        show_json(groups | {"problems": problems})
        return
    for group, members in groups.items():
        show(f"{group.capitalize()}:")
        for plugin in members:
            show(f"  {plugin['name']:16} {plugin['summary']} [{plugin['distribution']} {plugin['version']}]")
    for problem in problems:
        show(f"warning: {problem}", err=True)


def _describe(spec: PluginSpec) -> dict[str, Any]:
    from augforge.recipe.reference import example_of, options_schema, summary_of

    return {
        "name": spec.name,
        "kind": spec.kind,
        "summary": summary_of(spec.load()),
        "distribution": spec.distribution,
        "version": spec.version,
        "options": options_schema(spec.load()),
        "example": example_of(spec),
    }


def _show_one(plugin: Any) -> None:
    from augforge.recipe.reference import listed_in_depth

    show("{name} ({kind}, from {distribution} {version})\n{summary}\n".format_map(plugin))
    for option in listed_in_depth(plugin["options"]):
        default = option.default if option.default == "required" else option.default and f"default {option.default}"
        show(f"  {option.name}: {option.type}{default and f' ({default})'}")
        if option.description:
            show(textwrap.indent(textwrap.fill(option.description, 94), " " * 6))
    show(f"\nIn a recipe:\n{textwrap.indent(plugin['example'], '  ')}")


@click.command(cls=Command)
@plugin_option
def schema(plugins: tuple[str, ...]) -> None:
    """Print a JSON Schema of recipes, installed plugins included, for an editor."""
    from augforge.interfaces.registry import Registry
    from augforge.recipe.reference import recipe_schema

    specs, problems = Registry(plugins).working()
    show_json(recipe_schema(specs))
    for problem in problems:
        show(f"warning: {problem}", err=True)


@click.command("new-plugin", cls=Command)
@click.argument("name")
@click.option("--kind", default=KINDS[0], show_default=True, type=click.Choice(KINDS), help="What it will be.")
def new_plugin(name: str, kind: str) -> None:
    """Write an installable plugin package, with tests, to ./augforge-NAME."""
    from augforge.scaffold import write_package

    folder, first_use = write_package(name, kind)
    show(f'Wrote {folder}. Next:\n  pip install --editable "./{folder}[test]"\n  pytest {folder}')
    show(f"  {first_use}")
