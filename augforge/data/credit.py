"""What a dataset says of its own licence and authors, for the card of what is made from it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from augforge.data.tree import BadFile, Tree, fold

Credit = dict[str, str]  # any of licence, by and url
MOST_BYTES, MOST_CHARACTERS = 20_000, 200
# The lines of Roboflow's README and data.yaml, and of a Hugging Face card's header.
LINES = {
    "licence": r"^\s*licen[cs]e: *(\S.*)",
    "by": r"^provided by +(\S.*)",
    "url": r"^(?:\s+url: *)?(https?://\S+)\s*$",
}
LICENCE_FILE_LINES = {"licence": r"\A\s*(\S.*)", "by": r"\A(?:.*\n){1,4}?(copyright\b.*)"}


def credit_in_files(tree: Tree) -> Credit:
    found: Credit = {}
    for file in (file for file in tree.files if "/" not in file):
        if (is_licence := bool(re.match("licen[cs]e", fold(file)))) or re.match(r"readme|data\.yaml", fold(file)):
            with suppress(BadFile):
                text = tree.data(file, MOST_BYTES).decode("utf-8-sig", "replace")
                patterns = (LICENCE_FILE_LINES if is_licence else LINES).items()
                found = _stated({key: _first(pattern, text) for key, pattern in patterns}) | found
    return found


def credit_in_coco(documents: Iterable[Any]) -> Credit:
    document = next(iter(documents))
    info, licences = document.get("info"), document.get("licenses")
    info, licences = info if isinstance(info, dict) else {}, licences if isinstance(licences, list) else []
    names = (str(each["name"]) for each in licences if isinstance(each, dict) and each.get("name"))
    return _stated({"licence": "; ".join(names), "by": info.get("contributor"), "url": info.get("url")})


def _first(pattern: str, text: str) -> str | None:
    return match[1] if (match := re.search(pattern, text, re.I | re.M)) else None


def _stated(values: dict[str, Any]) -> Credit:
    return {key: str(value).strip()[:MOST_CHARACTERS] for key, value in values.items() if value}
