"""What a dataset card says of a run: counts, classes, model-made labels, verdicts, credit and the recipe."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from augforge.engine.table import Row
from augforge.errors import plural
from augforge.recipe.document import as_yaml

COLUMNS = ("branch", "objects", "label")
MOST_CLASSES = 200
QUICK_DATASET = "This dataset was built with --quick, which gives steps that learn a smaller budget than the recipe's."


def stored_facts(manifest: Mapping[str, Any], dataset: Path, verdicts: Sequence[str] = ()) -> str:
    """For the run's own card. That describes its files, which a review does not change."""

    def rows(files: Sequence[str]) -> Iterator[Row]:
        for file in files:
            with pq.ParquetFile(dataset / file.removeprefix("dataset/")) as table:
                yield from table.read(list(COLUMNS)).to_pylist()

    return facts(manifest, {split: rows(files) for split, files in manifest["files"].items()}, verdicts)


def facts(manifest: Mapping[str, Any], splits: Mapping[str, Iterable[Row]], verdicts: Sequence[str]) -> str:
    """As Markdown. `verdicts` are plain text."""
    images: Counter[str] = Counter()
    objects: dict[str, Counter[int]] = {split: Counter() for split in splits}
    by_model: Counter[str] = Counter()
    for split, rows in splits.items():
        for row in rows:
            images[split] += 1
            found = row["objects"] or {}
            objects[split].update(found.get("category", [] if row.get("label") is None else [row["label"]]))
            by_model[row["branch"]] += sum(score is not None for score in found.get("score") or ())
    classes = [[name, *(each[label] for each in objects.values())] for label, name in enumerate(manifest["classes"])]
    sections = [
        _table(["Split", "Rows", "Labels"], [[split, images[split], objects[split].total()] for split in splits]),
        *([_table(["Class", *splits], classes[:MOST_CLASSES])] if classes else []),
        *_model_labels(+by_model),
        "## Does it help?",
        *map(_text, verdicts or ["No check has trained a model on it."]),
        *_credit(manifest.get("credits", ())),
        "## Recipe",
        *([f"**{QUICK_DATASET}**"] if manifest.get("quick") else []),
        _code(as_yaml(manifest["recipe"]).replace(f"{Path.home()}/", "~/")),
        "## Columns",
    ]
    return "\n\n".join(sections) + "\n"


def _model_labels(by_branch: Counter[str]) -> Iterator[str]:
    if by_branch:
        places = ", ".join(f"{count:,} in the branch {_text(name)}" for name, count in by_branch.items())
        yield (
            f"**A model made {plural(by_branch.total(), 'box')}:** {places}. Nobody has checked them, and each has a "
            "`score`."
        )


def _credit(credits: Sequence[Mapping[str, str]]) -> Iterator[str]:
    if credits:
        yield "## Sources"
        keys = "name", "licence", "by", "url"
        rows = [[each.get(key, "not stated") for key in keys] for each in credits]
        yield _table(["Data", "Licence", "Credit", "Address"], rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    cells = [[f"{cell:,}" if isinstance(cell, int) else _text(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))


def _text(words: str) -> str:
    """A user's words, which Markdown must not take for markup."""
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", " ".join(words.split()))


def _code(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}yaml\n{text}{fence}"
