"""The files of a dataset. Annotations are matched against this list, so no path in them can lead outside."""

import os
import posixpath
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from augforge.data.problems import Where
from augforge.data.records import Entry
from augforge.errors import UserError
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

    def __init__(self, root: Path, name: str) -> None:
        self.root, self.name = root.absolute(), name
        self.files = sorted(self._walk(str(root), "", (os.path.realpath(root),)))
        # A folder that only wraps the dataset is not part of any image's id.
        while self.files and (top := self.files[0].partition("/"))[1] and not split_of_folder(top[0]):
            if not all(file.startswith(f"{top[0]}/") for file in self.files):
                break
            self.root, self.name = self.root / top[0], f"{self.name}/{top[0]}"
            self.files = [file.partition("/")[2] for file in self.files]
        self.suffixes = [sys.intern(suffix(file)) for file in self.files]
        self.images = self.with_suffix(*SUFFIXES)

    def _walk(self, folder: str, prefix: str, ancestors: tuple[str, ...]) -> Iterator[str]:
        if len(ancestors) > MAX_DEPTH:
            raise UserError(f"{self.name}: folders are nested past the limit of {MAX_DEPTH}.")
        try:
            items = list(os.scandir(folder))
        except OSError as error:
            raise UserError(f"{self.name}/{prefix}: cannot be read ({error.strerror}).") from error
        if prefix and any(item.name == RUN_MARK for item in items):
            return  # a run that was written inside the data
        for item in items:
            if is_clutter(item.name):
                continue
            if not item.is_dir():
                if item.is_file() or item.is_symlink():
                    yield prefix + item.name
            elif (real := os.path.realpath(item.path)) not in ancestors:
                yield from self._walk(item.path, f"{prefix}{item.name}/", (*ancestors, real))

    def with_suffix(self, *suffixes: str) -> list[str]:
        return [file for file, ending in zip(self.files, self.suffixes, strict=True) if ending in suffixes]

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

    def find_image(self, reference: str, near: str) -> str | None:
        """The image that the annotation file `near` means, whichever machine wrote the path."""
        wanted = posixpath.normpath(reference.strip().replace("\\", "/"))
        same_stem = self.images_by_stem.get(fold(stem(wanted)), [])
        candidates = [image for image in same_stem if fold(basename(image)) == fold(basename(wanted))]
        if not candidates:  # written without its suffix, or converted since
            candidates = self.images_by_stem.get(fold(basename(wanted)), same_stem)
        return closest(candidates, wanted, near)


def closest(candidates: list[str], wanted: str, near: str) -> str | None:
    """Of files with one name, the one whose folders best match the reference, then the annotation's own."""
    splits = {split_of_path(wanted), split_of_annotations(near)} - {None}
    # The same name in another split's folder is another picture, unless the reference itself leads there.
    candidates = [file for file in candidates if not splits or split_of_path(file) in (*splits, None)]
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    beside = posixpath.normpath(f"{parent(near) or '.'}/{wanted}")
    folders, own = fold(wanted).split("/")[-2::-1], fold(near).split("/")[:-1]

    def rank(file: str) -> tuple[int, ...]:
        parts = fold(file).split("/")[:-1]
        tail = len(posixpath.commonprefix([parts[::-1], folders]))
        shared = len(set(parts) & set(own))
        return file == beside, tail, split_of_path(file) in splits, shared, basename(file) == basename(wanted)

    first, second = sorted(candidates, key=rank, reverse=True)[:2]
    if rank(first) == rank(second):
        raise BadFile(f'"{wanted}" could be {first} or {second}. Rename one of them.')
    return first
