"""A recipe's text: parsed, changed by `--set`, and able to say on which line a value stands."""

import copy
import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, SequenceNode, YAMLError
from ruamel.yaml.constructor import DuplicateKeyError

from augforge.errors import Place, UserError

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # after aliases are expanded


def _yaml() -> YAML:
    # YAML 1.2: `2e-4` is a number, `no` is text, and a repeated key is an error.
    return YAML(typ="safe", pure=True)


def dotted(place: Place) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")


class Document:
    def __init__(self, content: Any, name: str, text: bytes = b"") -> None:
        self.name, self.text = name, text
        self.overridden: list[Place] = []
        if not isinstance(content, Mapping):
            raise UserError(f"{name}: a recipe is a mapping with `data:` and `branches:`. `augforge init` writes one.")
        self.content = _unshared(content, name)

    @classmethod
    def read(cls, path: Path, name: str) -> Document:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{name}: too large for a recipe (the limit is 1 MB). Data goes after --data.")
        text = path.read_bytes()
        try:
            return cls(_yaml().load(text), name, text)
        except DuplicateKeyError as error:
            key = str(error.problem).split('"')[1]
            raise UserError(f'{name}:{error.problem_mark.line + 1}: "{key}" is given twice. Keep one.') from error
        except (YAMLError, RecursionError, ValueError) as error:
            line = f":{mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
            problem = getattr(error, "problem", None) or "it is not UTF-8 text, or is nested too deeply"
            hint = " Indent with spaces, not tabs." if "\\t" in problem else ""
            hint += " Put Windows paths in single quotes." if "escape" in problem else ""
            raise UserError(f"{name}{line}: not valid YAML: {problem}.{hint}") from error

    def locate(self, place: Place) -> str:
        """`file:line: dotted.path`, or as near to the value as the file goes."""
        if any(place[: len(each)] == each for each in self.overridden):
            return f"--set {dotted(place)}"
        node, line = _yaml().compose(self.text) if self.text else None, ""
        for part in place:
            if isinstance(node, MappingNode) and (pairs := [each for each in node.value if each[0].value == str(part)]):
                marked, node = pairs[0]
            elif isinstance(node, SequenceNode) and isinstance(part, int) and part < len(node.value):
                marked = node = node.value[part]
            elif part == "transforms" and isinstance(node, SequenceNode):
                continue  # `OneOf: [...]` is short for `OneOf: {transforms: [...]}`
            else:
                break
            line = f":{marked.start_mark.line + 1}"
        return f"{self.name}{line}: {dotted(place)}" if place else self.name

    def set(self, assignment: str) -> None:
        """Apply `a.b[0].c=value`. A list's item can also be named: `checks.fid.n=100`."""
        key, equals, text = assignment.partition("=")
        parts = re.findall(r"[^.\[\]]+", key.strip())
        if not equals or not parts:
            raise UserError(f"--set {assignment}: expected KEY=VALUE, such as branches.classical.copies=4.")
        try:
            value = _yaml().load(text)
        except YAMLError as error:
            raise UserError(f"--set {key}: the value is not valid YAML. Put it in quotes.") from error
        if parts[0] == "data" and isinstance(self.content.get("data"), str):
            self.content["data"] = {"path": self.content["data"]}
        node: Any = self.content
        place: Place = ()
        for depth, part in enumerate(parts, 1):
            index: str | int = part
            if isinstance(node, list) and not part.isdecimal():
                position = _position(node, part, key)
                node, place = node[position], (*place, position)
            elif isinstance(node, list) and int(part) < len(node):
                index = int(part)
            elif not isinstance(node, dict):
                raise UserError(f'--set {key}: {dotted(place)} has no "{part}".')
            place = (*place, index)
            if isinstance(node, dict) and node.get(index) is None:
                node[index] = {}
                self.overridden.append(place)
            if depth < len(parts):
                node = node[index]
        node[index] = value
        self.overridden.append(place)
        if value is None and len(place) == 2 and place[0] == "branches":
            del node[index]


def _position(items: list[Any], name: str, key: str) -> int:
    found = [index for index, item in enumerate(items) if item == name or (isinstance(item, dict) and name in item)]
    if len(found) != 1:
        raise UserError(f'--set {key}: the list has {len(found)} items called "{name}". Use a number, as in [0].')
    if items[found[0]] == name:
        items[found[0]] = {name: {}}
    return found[0]


def _unshared(content: Mapping[Any, Any], name: str) -> dict[str, Any]:
    """A copy with text keys and without aliases, so that `--set` changes one place only."""
    budget = MAX_VALUES

    def visit(value: Any, depth: int) -> Any:
        nonlocal budget
        budget -= 1
        if budget < 0 or depth > 100:
            raise UserError(f"{name}: past the limit of {MAX_VALUES:,} values or 100 levels.")
        if isinstance(value, Mapping):
            return {str(key): visit(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [visit(item, depth + 1) for item in value]
        return str(value) if isinstance(value, Path) else copy.copy(value)

    return dict(visit(content, 0))


def as_yaml(recipe: Mapping[str, Any]) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.indent(sequence=4, offset=2)
    writer.dump(recipe, text)
    return text.getvalue()
