"""One spelling for each class."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping

from augforge.data.records import Reading
from augforge.data.tree import fold
from augforge.errors import UserError


def unify_spellings(reading: Reading, renamed: Mapping[str, str | None], name: str) -> None:
    """Join names that look the same, and ask about those that differ only in case. `renamed` is `data.classes`."""
    first: dict[str, str] = {}
    spelling = {}
    for label in reading.classes:
        composed = unicodedata.normalize("NFC", label)
        spelling[label] = first.setdefault(" ".join(composed.split()), composed)
    reading.classes = list(dict.fromkeys(spelling.values()))
    used = set()
    for entry in reading.entries:
        if entry.label is not None:
            entry.label = spelling[entry.label]
            used.add(entry.label)
        for annotation in entry.annotations or ():
            annotation.name = spelling[annotation.name]
            used.add(annotation.name)
    alike = defaultdict(list)
    for label in reading.classes:
        # `a` and `A` are two classes wherever letters are the objects.
        if label in used and len(label) > 1 and label not in renamed and "*" not in renamed:
            alike[" ".join(fold(label).split())].append(label)
    for one, other, *_ in (labels for labels in alike.values() if len(labels) > 1):
        raise UserError(
            f'{name}: are "{one}" and "{other}" one class? Under `data:`, `classes: {{"{other}": "{one}"}}` joins '
            f'them, and `classes: {{"{other}": "{other}"}}` keeps them apart.'
        )
