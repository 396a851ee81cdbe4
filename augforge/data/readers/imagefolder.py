"""Hugging Face `imagefolder`: images beside a metadata file."""

import csv
import io
import json
from collections.abc import Iterator
from typing import Any

from augforge.data.image_finder import ImageFinder
from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems, Where
from augforge.data.readers import card, folders
from augforge.data.readers.rows import RowReader, flatten
from augforge.data.readers.values import mark_unlabelled
from augforge.data.records import Entry, Reading
from augforge.data.tree import BadFile, Tree, suffix
from augforge.errors import UserError


def _files(tree: Tree) -> list[str]:
    files = tree.named("metadata.jsonl", "metadata.csv", "metadata.parquet")
    files = [file for file in files if not tree.chosen_annotations or file in tree.chosen_annotations]
    # A metadata.csv with a box on each row is a plain table.
    return [
        file
        for file in files
        if suffix(file) != ".csv"
        or (b"file_name" in (head := tree.data(file, 512).lower()) and b"min" not in head.partition(b"\n")[0])
    ]


def detect(tree: Tree) -> bool:
    return bool(_files(tree))


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    if not (files := _files(tree)):
        reader = folders.read_classes if folders.detect_classes(tree) else folders.read_images
        return reader(tree, options, problems)
    rows = [(file, where, flatten(row)) for file in files for where, row in _rows(tree, file, problems)]
    header = card.read_header(tree)
    names: dict[str, list[str] | None] = {path: None for _, _, row in rows for path in row}
    labels = RowReader(names | card.class_names(header), options, tree.where(files[0]), problems)
    found: dict[str, Entry] = {}
    first_rows = {}
    tree.read.update(files)
    references = [row.get(options.columns.image or "file_name") or row.get("image_file_name") for _, _, row in rows]
    finder = ImageFinder(tree, [(str(each), file) for each, (file, _, _) in zip(references, rows, strict=True)])
    for reference, (file, where, row) in zip(references, rows, strict=True):
        try:
            if not isinstance(reference, str):
                raise BadFile("the row has no `file_name`.")
            image = finder.find(reference, file)
        except BadFile as error:
            problems.error("bad_label", where, str(error))
            continue
        if not image:
            problems.warn("missing_image", where, f'no image "{reference}" in the dataset.')
        elif image not in found:
            found[image], first_rows[image] = tree.entry(image), row
            labels.annotate(found[image], row, where)
        elif row != first_rows[image]:
            found[image].fail(problems, "bad_label", where, f"{image} has two rows that differ. Keep one.")
    rest = [tree.entry(image) for image in tree.images if image not in found]
    entries = [*found.values(), *(mark_unlabelled(rest, tree, options, problems) if labels.bbox else rest)]
    stated = header.get("box_format") if header.get("box_format") == "xywh" else None
    return labels.reading(entries, options.box_format or stated)


def _rows(tree: Tree, file: str, problems: Problems) -> Iterator[tuple[Where, dict[str, Any]]]:
    if suffix(file) == ".parquet":
        import pyarrow.parquet as pq

        for index, row in enumerate(pq.read_table(tree.path(file)).to_pylist()):
            yield tree.where(file, item=f"row {index}"), row
        return
    try:
        text = tree.text(file)
    except BadFile as error:
        raise UserError(f"{tree.where(file)}: {error}") from error
    if suffix(file) == ".csv":
        delimiter = max(",;\t", key=text.partition("\n")[0].count)
        reader = csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter)
        for row in reader:
            if any(row.values()):
                yield (tree.where(file, reader.line_num), {str(key): _cell(value) for key, value in row.items()})
        return
    for line, content in enumerate(text.split("\n"), 1):
        try:
            if content.strip():
                yield tree.where(file, line), dict(json.loads(content))
        except (ValueError, TypeError, RecursionError) as error:
            problems.error("bad_label", tree.where(file, line), f"not a JSON object ({getattr(error, 'msg', error)}).")


def _cell(value: Any) -> Any:
    """CSV holds a row's objects as JSON."""
    try:
        return json.loads(value) if isinstance(value, str) and value.startswith(("[", "{")) else value or None
    except ValueError:
        return value
