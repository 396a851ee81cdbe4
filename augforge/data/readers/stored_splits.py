"""A Hugging Face dataset's splits as plain features and rows.

One that augforge wrote is read with pyarrow alone: streaming it through `datasets` imports pandas and torch.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from augforge.data.readers.card import read_header
from augforge.data.readers.rows import OWN_COLUMNS
from augforge.data.tree import Tree
from augforge.errors import UserError

BATCH_ROWS = 32


class Split(NamedTuple):
    """`features` are in the JSON form that `datasets` stores. No image in `rows` is decoded: that would apply its
    EXIF rotation, leave the boxes alone and lose the bytes.
    """

    features: dict[str, Any]
    rows: Iterable[dict[str, Any]]


def splits_of(dataset: Any) -> dict[str, Split]:
    """From a `datasets.Dataset` or a `DatasetDict`, streamed or not."""
    parts = dataset if isinstance(dataset, dict) else {"train": dataset}
    if not parts or not all(hasattr(part, "features") for part in parts.values()):
        raise UserError(f"data must be a path, a datasets.Dataset or a DatasetDict, not {type(dataset).__name__}.")
    return {str(key): Split(part.features.to_dict(), _library_rows(part)) for key, part in parts.items()}


def _library_rows(part: Any) -> Iterator[dict[str, Any]]:
    for batch in part.with_format("arrow").iter(batch_size=BATCH_ROWS):
        yield from batch.to_pylist()


def own_splits(tree: Tree) -> dict[str, Split] | None:
    """None unless its card names every file, and all of them are there and have one schema of augforge's."""
    match read_header(tree):
        case {"dataset_info": _}:  # its features would override the files' own
            return None
        case {"configs": [{"data_files": [*listed]}]}:
            files = dict(map(_split_files, listed))
        case _:
            return None
    named = {file for each in files.values() for file in each}
    if not files or not all(files.values()) or not named <= set(tree.with_suffix(".parquet")):
        return None
    first, *others = (pq.read_schema(tree.path(file)) for file in named)
    stored = (first.metadata or {}).get(b"huggingface")
    if not (stored and set(first.names) >= OWN_COLUMNS and all(first.equals(each, True) for each in others)):
        return None
    features = json.loads(stored)["info"]["features"]
    return {split: Split(features, _parquet_rows(list(map(tree.path, each)))) for split, each in files.items()}


def _split_files(item: object) -> tuple[str, list[str]]:
    match item:
        case {"split": str(split), "path": [*paths]}:
            return split, list(map(str, paths))
    return "", []


def _parquet_rows(paths: Sequence[str]) -> Iterator[dict[str, Any]]:
    for path in paths:
        with pq.ParquetFile(path, page_checksum_verification=True) as table:
            for batch in table.iter_batches(BATCH_ROWS):
                yield from batch.to_pylist()
