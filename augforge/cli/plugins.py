"""`plugins`."""

import inspect
import json
from typing import TYPE_CHECKING, Any

import click

from augforge.cli.common import Command, json_option, show, show_json
from augforge.errors import OptionError, UserError, suggest

if TYPE_CHECKING:
    from augforge.plugin.registry import Offer, Registry


@click.command(cls=Command)
@click.argument("name", required=False)
@json_option
def plugins(name: str | None, as_json: bool) -> None:
    """List augmenters and checks, or show one's options."""
    from augforge.plugin.registry import Registry

    registry = Registry()
    if name:
        _show_one(registry, name, as_json)
        return
    listing: dict[str, Any] = {"augmenters": [], "checks": [], "problems": list(registry.broken)}
    for kind, each in sorted({(offer.kind, offer.name) for offer in registry.offers}):
        try:
            listing[f"{kind}s"].append(_describe(registry.find(kind, each)))
        except OptionError as error:
            listing["problems"].append(str(error))
    if as_json:
        show_json(listing)
        return
    for group in ("augmenters", "checks"):
        show(f"{group.capitalize()}:")
        for plugin in listing[group]:
            show(f"  {plugin['name']:16} {plugin['summary']} [{plugin['distribution']} {plugin['version']}]")
    for problem in listing["problems"]:
        show(f"warning: {problem}", err=True)


def _describe(offer: "Offer") -> dict[str, Any]:
    plugin = offer.load()
    return {
        "name": offer.name,
        "kind": offer.kind,
        "summary": (inspect.getdoc(plugin) or "").partition("\n")[0],
        "distribution": offer.distribution,
        "version": offer.version,
        "options": plugin.Options.model_json_schema(),
    }


def _show_one(registry: "Registry", name: str, as_json: bool) -> None:
    if not (kinds := [offer.kind for offer in registry.offers if offer.name == name]):
        raise UserError(f'no plugin "{name}".{suggest(name, [offer.name for offer in registry.offers])}')
    plugin = _describe(registry.find(kinds[0], name))
    if as_json:
        show_json(plugin)
        return
    show(f"{name} ({plugin['kind']}, from {plugin['distribution']} {plugin['version']})\n{plugin['summary']}\n")
    options = dict(plugin["options"].get("properties", {}))
    if plugin["kind"] == "augmenter":
        options["p"] = {"type": "number", "default": 1, "description": "The chance that this step is applied."}
    for key, option in options.items():
        kind = " | ".join(map(str, option.get("enum", ()))) or option.get("type", "value")
        default = (
            "required"
            if key in plugin["options"].get("required", ())
            else f"default {json.dumps(option.get('default'))}"
        )
        show(f"  {key}: {kind} ({default})")
        if option.get("description"):
            show(f"      {' '.join(option['description'].split())}")
