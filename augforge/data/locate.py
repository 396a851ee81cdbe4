"""From what the user typed to a reading of that dataset."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from augforge.data.archive import ARCHIVE_SUFFIX, unpack
from augforge.data.class_names import unify_spellings
from augforge.data.credit import credit_in_files
from augforge.data.download import fetched
from augforge.data.links import is_link, last_part
from augforge.data.options import DataOptions, DatasetOptions
from augforge.data.own_output import holds_its_own_source
from augforge.data.problems import Problems
from augforge.data.readers import choice, folders, huggingface, yolo
from augforge.data.records import Reading
from augforge.data.skeletons import skeleton_of
from augforge.data.tree import RUN_MARK, Tree, suffix
from augforge.errors import UserError, suggest
from augforge.interfaces.local import Local
from augforge.interfaces.registry import Registry

DEMO = "demo"
HUB_PAGES = "https://huggingface.co/datasets"
FILE_SUFFIXES = (".yaml", ".yml", ".json", ".csv", ".parquet")


def is_run(path: Path) -> bool:
    return (path / "run.json").is_file() and ((path / "dataset").is_dir() or (path / RUN_MARK).is_dir())


def read_dataset(
    options: DatasetOptions,
    problems: Problems,
    in_memory: Any = None,
    labels: bool = True,
    plugins: Sequence[Local] = (),
) -> tuple[str, Reading]:
    """The format's name and all that its reader found."""
    chosen, reading = _read(options, problems, in_memory, labels, plugins)
    reading.box_frame, reading.pixel_range = options.box_frame, options.pixel_range
    reading.task, reading.point_size = options.task, options.point_size
    reading.skeleton = skeleton_of(reading, options)
    reading.all_images = list(dict.fromkeys(entry.path for entry in reading.entries))
    # A run's classes were decided when it was built.
    if labels and not any(entry.provenance for entry in reading.entries[:1]):
        unify_spellings(reading, options.classes, options.name)
    return chosen, reading


def _read(
    options: DatasetOptions, problems: Problems, in_memory: Any, labels: bool, plugins: Sequence[Local]
) -> tuple[str, Reading]:
    if in_memory is not None:
        return "huggingface", huggingface.read_in_memory(in_memory, options, problems)
    if not options.path:
        raise UserError("no data was given. Set `data:` in the recipe, or pass --data.")
    if is_link(options.path):
        return _read_files(fetched(options.path), options.name, options, problems, labels, plugins)
    name = options.path.rstrip("/\\") or options.path
    path = Path(options.path).expanduser()
    if options.path == DEMO:
        from augforge.data.demo import demo_folder

        path = demo_folder()
    elif not path.exists():
        if options.download or not _could_be_on_hub(name):
            raise UserError(_missing(path, options))
        reading = huggingface.read_hub(name, options, problems)
        return "huggingface", replace(reading, credits=[{"name": name, "url": f"{HUB_PAGES}/{name}"}])
    elif is_run(path) and not holds_its_own_source(path):
        inherited = json.loads((path / "run.json").read_bytes()).get("credits", [])
        chosen, reading = _read_files(path / "dataset", f"{name}/dataset", options, problems, labels, plugins)
        return chosen, replace(reading, credits=inherited)
    return _read_files(path, name, options, problems, labels, plugins)


def _read_files(
    path: Path, name: str, options: DatasetOptions, problems: Problems, labels: bool, plugins: Sequence[Local]
) -> tuple[str, Reading]:
    if path.is_dir():
        tree = Tree(path, name, options.annotations)
    elif ARCHIVE_SUFFIX.search(name):
        tree = Tree(unpack(path), name, options.annotations)
    elif suffix(name) in (".yaml", ".yml"):
        tree, reading = yolo.read_named_yaml(path, options, problems)
        if labels:
            choice.check_unread(tree, "yolo", reading, problems)
        return "yolo", _credited(reading, tree, path.absolute().parent.name)
    else:
        raise UserError(
            f"{name}: expected a folder, a .zip, a .tar or a data.yaml. Give the folder that holds the dataset."
        )
    if not labels and not huggingface.detect(tree):
        chosen, reading = "images", folders.read_images(tree, options, problems)
    else:
        chosen, reading = choice.read(tree, options, problems, Registry(plugins))
    return chosen, _credited(reading, tree, last_part(name) if is_link(name) else path.absolute().name)


def _credited(reading: Reading, tree: Tree, name: str) -> Reading:
    """`name` has no folders, since a card gets published."""
    stated = (reading.credits or [{}])[0] | credit_in_files(tree)
    reading.credits = [{"name": name, **stated}]
    return reading


def _could_be_on_hub(name: str) -> bool:
    """A mistyped local path should not be sent to the Hub."""
    shaped = re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) is not None
    return shaped and not (suffix(name) in FILE_SUFFIXES or ARCHIVE_SUFFIX.search(name) or Path(name).parent.is_dir())


def _missing(path: Path, options: DatasetOptions) -> str:
    if options.download:
        # The demo has none of the classes that the recipe may rename, and --data does not replace a split's own path.
        fits_demo = isinstance(options, DataOptions) and not (options.classes or options.parts())
        return (
            f"the data is not at {path}.\nDownload it from {options.download}\n"
            f"and unpack it into {path}, or point to your copy, folder or zip, with --data."
            + ("\nTo try the recipe on built-in scenes, pass --data demo." if fits_demo else "")
        )
    siblings = [str(item) for item in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = suggest(path, siblings)
    return f"{path}: no such file or folder.{hint if hint.endswith('?') else ''}"
