"""The files of a dataset. Annotations are matched against this list, so no path in them can lead outside."""

import os
import posixpath
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from augforge.data import own_output
from augforge.data.problems import Where
from augforge.data.records import Entry
from augforge.errors import UserError, suggest
from augforge.images import SUFFIXES

MAX_DEPTH = 32
RUN_MARK = ".augforge"
SPLIT_WORDS = {
    "train": r"train(?:ing|val)?",
    "validation": r"val(?:id(?:ation|ate)?)?|dev|eval",
    "test": r"test(?:ing)?",
}
_SPLIT_FOLDERS = {
    split: re.compile(rf"(?:obj_|images?[_-])?(?:{words})[_ -]?(?:\d{{4}}|set|data|images?|labels?)?", re.I)
    for split, words in SPLIT_WORDS.items()
}
_ABOUT = re.compile(r"readme|licen[cs]e", re.I)


class BadFile(Exception):
    """A file or a reference to one cannot be used. The reader decides how much is lost with it."""


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini", "@eadir")


def split_of_folder(name: str) -> str | None:
    return next((split for split, pattern in _SPLIT_FOLDERS.items() if pattern.fullmatch(name)), None)


def split_of_path(path: str) -> str | None:
    """From the folders alone: an image called `train.png` says nothing."""
    return next(filter(None, map(split_of_folder, path.split("/")[:-1])), None)


def split_of_annotations(path: str) -> str | None:
    """From an annotation file's folders, or a word in its name, as in `instances_val2017.json`."""
    words = re.split(r"[^A-Za-z]+", stem(path))
    return split_of_path(path) or next(filter(None, map(split_of_folder, words)), None)


def suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def stem(path: str) -> str:
    return posixpath.splitext(basename(path))[0]


def basename(path: str) -> str:
    return path.rpartition("/")[2]


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def fold(name: str) -> str:
    """Names as people compare them: case, composed accents and no-break spaces aside."""
    return unicodedata.normalize("NFKC", name).casefold()


class Tree:
    """Paths are relative and use forward slashes. `name` is the dataset as the user knows it."""

    root: Path
    name: str
    files: list[str]

    def __init__(self, root: Path, name: str, annotations: str | Sequence[str] | None = None) -> None:
        self.own_datasets: list[str] = []  # the runs and exports inside it, which are left out
        self._list(root, name)
        if len(self.own_datasets) == 1 and all(_ABOUT.match(basename(file)) for file in self.files):
            only = self.own_datasets.pop()
            self._list(root / only, f"{name}/{only}")
        # A folder that only wraps the dataset is not part of any image's id.
        while self.files and (top := self.files[0].partition("/"))[1] and not split_of_folder(top[0]):
            if not all(file.startswith(f"{top[0]}/") for file in self.files):
                break
            self.root, self.name = self.root / top[0], f"{self.name}/{top[0]}"
            self.files = [file.partition("/")[2] for file in self.files]
        self.suffixes = [sys.intern(suffix(file)) for file in self.files]
        self.images = self.with_suffix(*SUFFIXES)
        self.read: set[str] = set()  # the files that a reader has taken labels or lists from
        self.chosen_annotations: set[str] = set()
        self.listed_annotations: set[str] = set()  # those chosen by their own name
        for pattern in [annotations] if isinstance(annotations, str) else annotations or ():
            self._choose(pattern)

    def _list(self, root: Path, name: str) -> None:
        self.root, self.name = root.absolute(), name
        self._exported: set[str] = set()
        self.files = sorted(self._walk(str(root), "", (os.path.realpath(root),), None))

    def _choose(self, pattern: str) -> None:
        """A pattern may start above the dataset's root, as it does if the user counts the wrapping folder."""
        wanted = fold(posixpath.normpath(pattern.replace("\\", "/"))).lstrip("/")
        others = [file for file, ending in zip(self.files, self.suffixes, strict=True) if ending not in SUFFIXES]
        above = fold(self.root.as_posix()).split("/")
        for start in range(len(above), -1, -1):
            paths = {file: "/".join([*above[start:], fold(file)]).lstrip("/") for file in others}
            named = [file for file, path in paths.items() if path == wanted]
            found = named or [file for file, path in paths.items() if _matches(path, wanted)]
            if found:
                self.listed_annotations.update(named)
                self.chosen_annotations.update(found)
                return
        raise UserError(f'data.annotations: {self.name} has no file "{pattern}".{suggest(pattern, others[:20])}')

    def _walk(self, folder: str, prefix: str, ancestors: tuple[str, ...], run: str | None) -> Iterator[str]:
        """`run` is the prefix of the nearest folder above that holds a run."""
        if len(ancestors) > MAX_DEPTH:
            raise UserError(f"{self.name}: folders are nested past the limit of {MAX_DEPTH}.")
        try:
            items = list(os.scandir(folder))
        except OSError as error:
            raise UserError(f"{self.name}/{prefix}: cannot be read ({error.strerror}).") from error
        names = {item.name for item in items}
        if RUN_MARK in names or ("run.json" in names and own_output.has_manifest(Path(folder))):
            run = prefix
            self.own_datasets += [f"{prefix}dataset"] if "dataset" in names else []
        if prefix and parent(own_output.EXPORT_LEDGER) in names and (files := own_output.exported_files(Path(folder))):
            self._exported.update(prefix + file for file in files)
            self.own_datasets.append(prefix[:-1])
        for item in items:
            file = prefix + item.name
            if is_clutter(item.name) or (run is not None and own_output.RUN_FILES.fullmatch(file, len(run))):
                continue
            if not item.is_dir():
                is_ours = file in self._exported or own_output.is_preview_or_recipe(item.path)
                if (item.is_file() or item.is_symlink()) and not is_ours:
                    yield file
            elif (real := os.path.realpath(item.path)) not in ancestors:
                yield from self._walk(item.path, f"{file}/", (*ancestors, real), run)

    def with_suffix(self, *suffixes: str) -> list[str]:
        return [file for file, ending in zip(self.files, self.suffixes, strict=True) if ending in suffixes]

    def annotation_files(self, *suffixes: str) -> list[str]:
        """The files with these suffixes that the `annotations` option allows."""
        chosen = self.chosen_annotations
        return [file for file in self.with_suffix(*suffixes) if not chosen or file in chosen]

    def named(self, *names: str) -> list[str]:
        return [file for file in self.files if basename(file).lower() in names]

    def where(self, file: str = "", line: int | None = None, item: str = "") -> Where:
        return Where(f"{self.name}/{file}" if file else self.name, line, item)

    def path(self, file: str) -> str:
        return f"{self.root}/{file}"

    def entry(self, image: str, split: str | None = None) -> Entry:
        # A name that is not UTF-8 could not be stored; its odd bytes are spelt out.
        name = unicodedata.normalize("NFC", os.fsencode(image).decode(errors="backslashreplace"))
        return Entry(name, self.path(image), self.where(name), split or split_of_path(image) or "train")

    def data(self, file: str, size: int = -1) -> bytes:
        try:
            with open(self.path(file), "rb") as stream:  # noqa: PTH123
                return stream.read(size)
        except OSError as error:
            raise BadFile(f"cannot be read ({error.strerror}).") from error

    def text(self, file: str) -> str:
        try:
            return self.data(file).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise BadFile("it is not UTF-8 text. Save it as UTF-8.") from error

    @cached_property
    def images_by_stem(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for image in self.images:
            index[fold(stem(image))].append(image)
        return dict(index)


def _matches(path: str, pattern: str) -> bool:
    """Whether a file lies in the folder of that name, or it or its folder fits the pattern."""
    return path.startswith(f"{pattern}/") or fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*")
