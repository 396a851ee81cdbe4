"""What recipes may say, as a JSON Schema for editors and as text for people."""

import inspect
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from augforge.interfaces.augmenter import Sampler
from augforge.interfaces.registry import PluginSpec
from augforge.recipe.schema import Chance, RecipeSchema

NOTHING = {"type": "null"}


class Option(NamedTuple):
    name: str
    type: str
    default: str
    description: str


def summary_of(plugin: type) -> str:
    return (inspect.getdoc(plugin) or "").partition("\n")[0]


def options_schema(plugin: Any, references: str = "#/$defs/{model}") -> dict[str, Any]:
    """A plugin's options, with the `p` that the engine gives it."""
    schema = plugin.Options.model_json_schema(ref_template=references)
    takes_chance = plugin.plugin_kind == "augmenter" and not issubclass(plugin, Sampler)
    chance = Chance.model_json_schema()["properties"] if takes_chance else {}
    return dict(schema, properties=schema["properties"] | chance, description=summary_of(plugin))


def example_of(spec: PluginSpec) -> str:
    options = json.dumps(dict(spec.load().example))
    return {
        "augmenter": f"branches:\n  made:\n    steps:\n      - {spec.name}: {options}",
        "check": f"checks:\n  - {spec.name}: {options}",
        "detector": f"checks:\n  - detection:\n      detector: {{{spec.name}: {options}}}",
        "reader": f"data:\n  format: {spec.name}",
        "writer": f"# Not in a recipe: augforge export RUN --format {spec.name} --to FOLDER",
    }[spec.kind]


def listed(schema: dict[str, Any]) -> list[Option]:
    def default(name: str, option: dict[str, Any]) -> str:
        value = option.get("default")
        return (
            "required"
            if name in schema.get("required", ())
            else ""
            if isinstance(value, dict | None)
            else json.dumps(value)
        )

    return [
        Option(name, _type(option), default(name, option), " ".join(option.get("description", "").split()))
        for name, option in schema["properties"].items()
    ]


def listed_in_depth(schema: dict[str, Any]) -> list[Option]:
    """With the options of each nested mapping after it, as `train.steps`."""
    options = []
    for option, (name, details) in zip(listed(schema), schema["properties"].items(), strict=True):
        options.append(option)
        for reference in (each["$ref"] for each in details.get("anyOf", [details]) if "$ref" in each):
            inner = schema["$defs"][reference.rpartition("/")[2]]
            if "properties" in (inner := inner.get("anyOf", [inner])[-1]):  # a mapping may have a short form
                options += [each._replace(name=f"{name}.{each.name}") for each in listed(inner)]
    return options


def _type(option: dict[str, Any]) -> str:
    if "anyOf" in option:
        return " | ".join(_type(each) for each in option["anyOf"] if each != NOTHING)
    kind = "object" if "$ref" in option else option.get("type", "any")
    return " | ".join(map(str, option.get("enum", ()))) or {"object": "mapping", "array": "list"}.get(kind, str(kind))


def recipe_schema(specs: Sequence[PluginSpec]) -> dict[str, Any]:
    schema = RecipeSchema.model_json_schema()
    definitions = schema["$defs"]
    for kind, holder, key in (("augmenter", definitions["BranchSchema"], "steps"), ("check", schema, "checks")):
        plugins = {}
        for spec in (spec for spec in specs if spec.kind == kind):
            prefix = f"{kind}.{spec.name}."  # two plugins may each have a model called Options
            options = options_schema(spec.load(), f"#/$defs/{prefix}{{model}}")
            definitions |= {prefix + name: each for name, each in options.pop("$defs", {}).items()}
            plugins[spec.name] = {"description": options["description"], "anyOf": [options, NOTHING]}
        named = {"type": "object", "properties": plugins, "additionalProperties": False, "maxProperties": 1}
        holder["properties"][key]["anyOf"][0]["items"] = {"anyOf": [{"enum": list(plugins)}, named]}
    # A bare path stands for a dataset's options, and nothing for a mapping that is all defaults.
    paths = {name: {"type": "string"} for name in ("DataOptions", "Part", "SourceOptions")}
    for name, short in (paths | {"BranchSchema": NOTHING}).items():
        definitions[name] = {"anyOf": [short, definitions[name]]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "augforge recipe"}
