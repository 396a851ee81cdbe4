"""From the path that an annotation gives, whichever machine wrote it, to an image of the dataset."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from augforge.data.tree import BadFile, Tree, basename, fold, parent, split_of_annotations, split_of_path, stem, suffix
from augforge.images import SUFFIXES

Folders = tuple[str, ...]
# Such a folder says what its files are, not which ones: `images` is no evidence in the way that `day2` is.
_GENERIC = re.compile(r"images?|imgs?|jpegimages|labels?|annotations?|xmls?|data|datasets?|photos?|frames?")


def _normal(reference: str) -> str:
    return posixpath.normpath(reference.strip().replace("\\", "/"))


def _folders(path: str) -> Folders:
    return tuple(part for part in fold(path).split("/")[:-1] if part not in ("", ".", ".."))


def _common_end(first: Folders, second: Folders) -> int:
    return len(posixpath.commonprefix([first[::-1], second[::-1]]))


def _with_gaps(wanted: str, near: str) -> Iterator[tuple[Folders, str]]:
    """The folders of an annotation file and its reference, with each telling name in turn taken out."""
    folders = tuple(dict.fromkeys(_folders(near) + _folders(wanted)))
    for index, name in enumerate(folders):
        if not _GENERIC.fullmatch(name):
            yield (*folders[:index], "", *folders[index + 1 :]), name


class ImageFinder:
    """Finds images by name, but never gives a missing image's boxes to a namesake in another folder.

    `references` are all the dataset's (path as written, annotation file). It takes all of them to tell whether
    the folders in a path still mean anything, or were lost when the images were moved.
    """

    def __init__(
        self, tree: Tree, references: Iterable[tuple[str, str]] = (), leave_out: re.Pattern[str] | None = None
    ) -> None:
        self.tree = tree
        self.images = {image for image in tree.images if not (leave_out and leave_out.search(image))}
        places = {_folders(image) for image in self.images}
        self.folder_ends = {place[start:] for place in places for start in range(len(place))}
        self.siblings: dict[Folders, set[str]] = defaultdict(set)  # names that vary at one place in the paths
        self.matched: dict[Folders, int] = defaultdict(int)  # how many of a path's last folders lead to an image
        self.claims: dict[tuple[str, str], list[str]] = defaultdict(list)
        self.best: dict[tuple[str, str], str | BadFile | None] = {}
        pairs = list(dict.fromkeys((_normal(reference), near) for reference, near in references))
        for wanted, near in pairs:
            for gapped, name in _with_gaps(wanted, near):
                self.siblings[gapped].add(name)
            if folders := _folders(wanted):
                ends = (_common_end(folders, _folders(image)) for image in self._namesakes(wanted, near))
                self.matched[folders] = max([self.matched[folders], *ends])
        for wanted, near in pairs:
            self.best[wanted, near] = image = self._closest(wanted, near)
            if isinstance(image, str):
                self.claims[image, near].append(wanted)

    def find(self, reference: str, near: str) -> str | None:
        """The image that the annotation file `near` means, or None if the dataset lacks it."""
        wanted = _normal(reference)
        image = self.best[wanted, near] if (wanted, near) in self.best else self._closest(wanted, near)
        if isinstance(image, BadFile):
            raise image
        if image is None:
            return None
        rivals = [other for other in self.claims.get((image, near), ()) if not _same_file(wanted, other)]
        if any(_fit(other, image) > _fit(wanted, image) for other in rivals):
            return None
        if tied := [other for other in rivals if _fit(other, image) == _fit(wanted, image)]:
            raise BadFile(f'{image} could be "{wanted}" or "{tied[0]}". Put the images back in their folders.')
        return image

    def _namesakes(self, wanted: str, near: str) -> list[str]:
        if (beside := posixpath.normpath(f"{parent(near) or '.'}/{wanted}")) in self.images:
            candidates = [beside]
        else:
            same_stem = self.tree.images_by_stem.get(fold(stem(wanted)), [])
            candidates = [image for image in same_stem if fold(basename(image)) == fold(basename(wanted))]
            # It may be written without its suffix, or have been converted since.
            candidates = candidates or self.tree.images_by_stem.get(fold(basename(wanted)), same_stem)
        # The same name in another split's folder is another picture, unless the reference itself leads there.
        splits = _splits(wanted, near)
        candidates = [image for image in candidates if image in self.images]
        return [image for image in candidates if not splits or split_of_path(image) in (*splits, None)]

    def _is_elsewhere(self, image: str, wanted: str, near: str) -> bool:
        """Whether the image lies in another folder than the one that the reference means."""
        folders, place = _folders(wanted), _folders(image)
        common = _common_end(folders, place)
        if common < self.matched.get(folders, 0):
            return True
        for start in range(len(folders) - common):
            telling = [name for name in folders[start:] if not _GENERIC.fullmatch(name) and name not in place]
            if telling and folders[start:] in self.folder_ends:
                return True
        own = {*_folders(near), *folders}
        return any(
            name not in place and any(other in self.siblings.get(gapped, ()) for other in place if other not in own)
            for gapped, name in _with_gaps(wanted, near)
        )

    def _closest(self, wanted: str, near: str) -> str | BadFile | None:
        """Of files with one name, the one whose folders best match the reference, then the annotation's own."""
        candidates = [image for image in self._namesakes(wanted, near) if not self._is_elsewhere(image, wanted, near)]
        if len(candidates) < 2:
            return candidates[0] if candidates else None
        folders, own, splits = _folders(wanted), set(_folders(near)), _splits(wanted, near)

        def rank(image: str) -> tuple[int, ...]:
            place = _folders(image)
            in_split, same_name = split_of_path(image) in splits, basename(image) == basename(wanted)
            return _common_end(place, folders), in_split, len(own.intersection(place)), same_name

        first, second = sorted(candidates, key=rank, reverse=True)[:2]
        if rank(first) == rank(second):
            return BadFile(f'"{wanted}" could be {first} or {second}. Rename one of them.')
        return first


def _same_file(first: str, second: str) -> bool:
    """Whether two paths in one file can be two spellings of one, as `a` and `images/a.jpg` can."""
    if {suffix(first), suffix(second)} <= SUFFIXES and suffix(first) != suffix(second):
        return False
    shorter, longer = sorted((_folders(first), _folders(second)), key=len)
    return _common_end(shorter, longer) == len(shorter)


def _splits(wanted: str, near: str) -> set[str | None]:
    return {split_of_path(wanted), split_of_annotations(near)} - {None}


def _fit(wanted: str, image: str) -> tuple[int, bool]:
    return _common_end(_folders(wanted), _folders(image)), suffix(wanted) == suffix(image)
