"""From the path that an annotation gives, whichever machine wrote it, to an image of the dataset."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import repeat

from augforge.data.records import SPLITS
from augforge.data.tree import BadFile, Tree, basename, fold, parent, split_of_annotations, split_of_path, stem, suffix
from augforge.images import SUFFIXES

Folders = tuple[str, ...]
Splits = set[str | None]
Rank = tuple[int, bool, int, bool]  # last folders in common, in the split, the annotation's folders, the exact name
FEW_NAMESAKES = 8  # an index of no more is not worth its memory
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


class _Namesakes:
    """The images that a file name can mean, indexed by their folders: each of 10,000 dives may have a `0001.jpg`."""

    def __init__(self, images: Iterable[str]) -> None:
        self.places = {image: _folders(image) for image in images}
        self.splits = {image: split_of_path(image) for image in self.places}
        self.in_folder: dict[str, list[str]] = defaultdict(list)
        self.ends: set[tuple[Folders, str | None]] = set()  # each path's last folders, with its split
        for image, place in self.places.items():
            for name in set(place):
                self.in_folder[name].append(image)
            self.ends.update((place[start:], self.splits[image]) for start in range(len(place) + 1))

    def longest_end(self, folders: Folders, splits: Splits) -> int:
        """How many last folders an image of these splits has in common with a path, at most. -1 if there is none."""
        ends = (folders[start:] for start in range(len(folders) + 1))
        return next((len(end) for end in ends if any((end, split) in self.ends for split in splits)), -1)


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
        self.by_name: dict[str, _Namesakes] = {}
        pairs = list(dict.fromkeys((_normal(reference), near) for reference, near in references))
        for wanted, near in pairs:
            for gapped, name in _with_gaps(wanted, near):
                self.siblings[gapped].add(name)
            if folders := _folders(wanted):
                end = self._namesakes(wanted, near).longest_end(folders, _allowed_splits(wanted, near))
                self.matched[folders] = max(self.matched[folders], end)
        for wanted, near in pairs:
            self.best[wanted, near] = image = self._closest(wanted, near)
            if isinstance(image, str):
                self.claims[image, near].append(wanted)
        for (claimed, _), rivals in self.claims.items():
            if len(rivals) > 1:
                rivals.sort(key=partial(_fit, image=claimed), reverse=True)

    def find(self, reference: str, near: str) -> str | None:
        """The image that the annotation file `near` means, or None if the dataset lacks it."""
        wanted = _normal(reference)
        image = self.best[wanted, near] if (wanted, near) in self.best else self._closest(wanted, near)
        if isinstance(image, BadFile):
            raise image
        if image is None:
            return None
        rival = next((other for other in self.claims.get((image, near), ()) if not _same_file(wanted, other)), None)
        if rival is None or _fit(rival, image) < _fit(wanted, image):
            return image
        if _fit(rival, image) == _fit(wanted, image):
            raise BadFile(f'{image} could be "{wanted}" or "{rival}". Put the images back in their folders.')
        return None

    def _namesakes(self, wanted: str, near: str) -> _Namesakes:
        if (beside := posixpath.normpath(f"{parent(near) or '.'}/{wanted}")) in self.images:
            return _Namesakes([beside])
        if (name := basename(wanted)) in self.by_name:
            return self.by_name[name]
        same_stem = self.tree.images_by_stem.get(fold(stem(name)), [])
        candidates = [image for image in same_stem if fold(basename(image)) == fold(name)]
        # It may be written without its suffix, or have been converted since.
        candidates = candidates or self.tree.images_by_stem.get(fold(name), same_stem)
        found = _Namesakes(image for image in candidates if image in self.images)
        if len(same_stem) + len(candidates) > FEW_NAMESAKES:
            self.by_name[name] = found
        return found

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
        namesakes, allowed = self._namesakes(wanted, near), _allowed_splits(wanted, near)
        folders, own, splits = _folders(wanted), set(_folders(near)), _splits(wanted, near)
        ranks: dict[str, Rank] = {}
        best: list[str] = []
        for image, ceiling in _likeliest_first(namesakes, folders, own, splits, allowed):
            # The rest cannot win, or can only join a tie.
            if ceiling[0] < self.matched.get(folders, 0) or (best and ranks[best[0]] > ceiling):
                break
            if len(best) == 2 and ranks[best[1]] == ceiling:
                break
            place, split = namesakes.places[image], namesakes.splits[image]
            if image not in ranks and split in allowed and not self._is_elsewhere(image, wanted, near):
                same_name = basename(image) == basename(wanted)
                ranks[image] = _common_end(place, folders), split in splits, len(own.intersection(place)), same_name
                best = sorted(sorted([*best, image]), key=ranks.__getitem__, reverse=True)[:2]
        if len(best) == 2 and ranks[best[0]] == ranks[best[1]]:
            return BadFile(f'"{wanted}" could be {best[0]} or {best[1]}. Rename one of them.')
        return best[0] if best else None


def _likeliest_first(
    namesakes: _Namesakes, folders: Folders, own: set[str], splits: Splits, allowed: Splits
) -> Iterator[tuple[str, Rank]]:
    """The images in the rarest of these folders first, each with the best rank that it or a later one can have."""
    end, in_split = namesakes.longest_end(folders, allowed), namesakes.longest_end((), splits) == 0
    sizes = {name: len(namesakes.in_folder[name]) for name in sorted({*own, *folders}) if name in namesakes.in_folder}
    shared = own.intersection(sizes)
    for name in sorted(sizes, key=sizes.__getitem__):
        yield from zip(namesakes.in_folder[name], repeat((end, in_split, len(shared), True)))
        shared.discard(name)  # no later image is in such a folder
        end = min(end, folders[::-1].index(name)) if name in folders else end
    yield from zip(namesakes.places, repeat((0, in_split, 0, True)))


def _same_file(first: str, second: str) -> bool:
    """Whether two paths in one file can be two spellings of one, as `a` and `images/a.jpg` can."""
    if {suffix(first), suffix(second)} <= SUFFIXES and suffix(first) != suffix(second):
        return False
    shorter, longer = sorted((_folders(first), _folders(second)), key=len)
    return _common_end(shorter, longer) == len(shorter)


def _splits(wanted: str, near: str) -> Splits:
    return {split_of_path(wanted), split_of_annotations(near)} - {None}


def _allowed_splits(wanted: str, near: str) -> Splits:
    """The same name in another split's folder is another picture, unless the reference itself leads there."""
    return {*(_splits(wanted, near) or SPLITS), None}


def _fit(wanted: str, image: str) -> tuple[int, bool]:
    return _common_end(_folders(wanted), _folders(image)), suffix(wanted) == suffix(image)
