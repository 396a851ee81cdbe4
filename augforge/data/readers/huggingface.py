"""Hugging Face datasets: in memory, on disk or on the Hub."""

import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from augforge.cache import cache_dir, cached_folder
from augforge.data.image_finder import ImageFinder
from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems, Where
from augforge.data.provenance import Provenance
from augforge.data.readers.rows import RowReader, flatten
from augforge.data.readers.stored_splits import Split, own_splits, splits_of
from augforge.data.records import Entry, Reading
from augforge.data.tree import Tree, basename, split_of_annotations, split_of_folder
from augforge.errors import UserError, suggest
from augforge.seeds import fingerprint
from augforge.storage import link_or_copy

OTHER_TABLES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".xml")
_PATTERN_SIGNS = re.compile(r"[*?[]|::")  # `datasets` takes a path for a glob pattern, or a chain of URLs


def library() -> Any:
    """`datasets`, with its download counter off even if the caller imported it before augforge."""
    import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] == "1"
    return datasets


def open_folder(folder: Path) -> Any:
    """`datasets.load_dataset` of a local folder, whatever its path holds."""
    folder = folder.resolve()
    if _PATTERN_SIGNS.search(str(folder)):
        files = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
        folder = _linked(folder, sorted(files))
    return library().load_dataset(str(folder))


def _linked(folder: Path, files: Sequence[str]) -> Path:
    """A folder in the cache with links to just these files."""

    def fill(mirror: Path) -> None:
        for file in files:
            (mirror / file).parent.mkdir(parents=True, exist_ok=True)
            try:
                (mirror / file).symlink_to(folder / file)
            except OSError:  # Windows lets few users make links
                link_or_copy(folder / file, mirror / file)

    versions = [(stat.st_size, stat.st_mtime_ns) for stat in ((folder / file).lstat() for file in files)]
    return cached_folder("tmp", fingerprint(str(folder), list(files), versions)[:32], fill)


def _is_saved(tree: Tree) -> bool:
    return "dataset_dict.json" in tree.files or {"state.json", "dataset_info.json"} <= set(tree.files)


def detect(tree: Tree) -> bool:
    tables = [file for file in tree.with_suffix(".parquet") if basename(file) != "metadata.parquet"]
    return _is_saved(tree) or len(tables) > len(tree.images)


def read(tree: Tree, options: DatasetOptions, problems: Problems) -> Reading:
    strays = set() if _is_saved(tree) else set(tree.with_suffix(*OTHER_TABLES))
    if unread := [file for file in sorted(strays) if split_of_annotations(file)]:
        message = f"only the Parquet files are read, and not the others that name a split ({len(unread):,})."
        problems.note("not_listed", tree.where(unread[0]), message)
    try:
        splits = (None if options.config else own_splits(tree)) or splits_of(_load(tree, strays, options.config))
        return _read_splits(splits, tree.name, options, problems, tree)
    except (OSError, ValueError) as error:
        raise UserError(f"{tree.name}: not a whole Hugging Face dataset: {error}") from error


def _load(tree: Tree, strays: set[str], config: str | None) -> Any:
    root = tree.root
    # It would read a run inside the folder too, and take a stray file among the Parquet files for more data.
    if strays or tree.own_datasets or _PATTERN_SIGNS.search(str(root.resolve())):
        root = _linked(root, [file for file in tree.files if file not in strays])
    if _is_saved(tree):
        return library().load_from_disk(str(root))
    return library().load_dataset(str(root), config, streaming=True)  # so that no second copy lands in its cache


def read_hub(name: str, options: DatasetOptions, problems: Problems) -> Reading:
    try:
        dataset = library().load_dataset(name, options.config)
    except Exception as error:
        raise UserError(f"{name}: no such file or folder, and the Hub gave no such dataset: {error}") from error
    return _read_splits(splits_of(dataset), name, options, problems, may_open=_is_download)


def _is_download(path: str) -> bool:
    """A stranger's dataset may not name the user's own files. In `zip://a.jpg::PLACE`, the archive is at PLACE."""
    from huggingface_hub.constants import HF_HUB_CACHE

    place, caches = path.rpartition("::")[2], (HF_HUB_CACHE, library().config.HF_DATASETS_CACHE)
    if "://" in place:
        return place.startswith(("hf://", "https://", "http://"))
    return any(Path(place).resolve().is_relative_to(Path(each).resolve()) for each in caches)


def read_in_memory(dataset: Any, options: DatasetOptions, problems: Problems) -> Reading:
    return _read_splits(splits_of(dataset), "dataset", options, problems)


def _read_splits(
    splits: Mapping[str, Split],
    name: str,
    options: DatasetOptions,
    problems: Problems,
    tree: Tree | None = None,
    may_open: Callable[[str], bool] = bool,
) -> Reading:
    # Workers read files, so embedded images are laid out as files for as long as they are needed.
    spool = tempfile.TemporaryDirectory(dir=cache_dir("tmp"))
    entries: list[Entry] = []
    labels, finder = None, ImageFinder(tree) if tree else None
    for key, part in sorted(splits.items(), key=lambda item: item[0] != "train"):
        split = split_of_folder(key) or ("train" if len(splits) == 1 else None)
        if not split:
            problems.note("not_listed", Where(name), f'the split "{key}" is not train, validation or test; left out.')
            continue
        column = _image_column(part.features, options, name)
        names = _class_names({path: each for path, each in part.features.items() if path != column})
        labels = labels or RowReader(names, options, Where(name), problems)
        first, labels.names = (labels.names, labels.names | names)  # splits may number their classes differently
        for index, row in enumerate(part.rows):
            where = Where(name, item=f"{key} row {index}")
            entry = Entry(f"{key}/{index}", f"{spool.name}/{len(entries)}", where, split)
            entries.append(entry)
            _place_image(entry, row.pop(column), finder, may_open)
            labels.annotate(entry, flatten(row), where)
            if labels.own:
                entry.provenance = Provenance.of(row)
        labels.names = first
    reading = labels.reading(entries, options.box_format) if labels else Reading([])
    reading.keep_alive = spool
    return reading


def _image_column(features: dict[str, Any], options: DatasetOptions, name: str) -> str:
    if given := options.columns.image:
        if given not in features:
            raise UserError(f'data.columns.image: {name} has no column "{given}".{suggest(given, features)}')
        return given
    images = [column for column, feature in features.items() if _type_of(feature) == "Image"]
    if len(images) != 1 and "image" not in features:
        raise UserError(
            f"{name}: which column holds the images? Set `columns.image` to one of: {', '.join(images or features)}."
        )
    return str(images[0]) if len(images) == 1 else "image"


def _type_of(feature: Any) -> str | None:
    """None for a struct, whose keys are its fields' names."""
    return kind if isinstance(feature, dict) and isinstance(kind := feature.get("_type"), str) else None


def _class_names(feature: Any, path: str = "") -> dict[str, list[str] | None]:
    if isinstance(feature, list):  # how older versions of `datasets` wrote a list
        return _class_names(feature[0], path)
    if not _type_of(feature):
        dot = "." if path else ""
        return {
            key: names
            for name, each in feature.items()
            for key, names in _class_names(each, f"{path}{dot}{name}").items()
        }
    return _class_names(feature["feature"], path) if "feature" in feature else {path: feature.get("names")}


def _place_image(entry: Entry, value: Any, finder: ImageFinder | None, may_open: Callable[[str], bool]) -> None:
    data, path = (value.get("bytes"), value.get("path")) if isinstance(value, dict) else (value, value)
    if isinstance(data, bytes) or not isinstance(path, str):
        Path(entry.path).write_bytes(data if isinstance(data, bytes) else b"")
    elif finder:  # a path in a stored dataset may not lead outside it
        if image := finder.find(path, ""):
            entry.path = finder.tree.path(image)
    elif not may_open(path):
        return  # the entry's file is then missing, which is reported
    elif "://" in path:  # inside an archive or on the Hub
        with library().utils.file_utils.xopen(path, "rb") as stream:
            Path(entry.path).write_bytes(stream.read())
    else:
        entry.path = str(Path(path).absolute())
