"""The header of a Hugging Face dataset card, which can name classes and, in ours, the box format."""

import re
from typing import Any

from ruamel.yaml import YAML, YAMLError

from augforge.data.tree import BadFile, Tree


def read_header(tree: Tree) -> dict[str, Any]:
    try:
        match = "README.md" in tree.files and re.match(r"---\s*\n(.*?)\n---", tree.text("README.md"), re.S)
        header = YAML(typ="base").load(match[1]) if match else None
    except BadFile, YAMLError:
        return {}  # a README need not be a card
    return header if isinstance(header, dict) else {}


def class_names(header: dict[str, Any]) -> dict[str, list[str]]:
    """The names of each class-label column, by dotted path."""
    found = {}

    def visit(node: Any, path: tuple[str, ...]) -> None:
        if isinstance(node, list):
            for item in node:
                visit(item, path)
        elif isinstance(node, dict):
            path = (*path, node["name"]) if isinstance(node.get("name"), str) else path
            if isinstance(node.get("class_label"), dict):
                names = node["class_label"].get("names") or []
                found[".".join(path)] = [str(name) for name in (names.values() if isinstance(names, dict) else names)]
            for key in ("features", "dtype", "struct", "list", "sequence"):
                visit(node.get(key), path)

    visit(header.get("dataset_info"), ())
    return found
