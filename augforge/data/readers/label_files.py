"""The label files that YOLO and Darknet share: one for each image, with one object a line."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from augforge.data.image_finder import ImageFinder
from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.readers import signatures, unread, yolo_rows
from augforge.data.readers.agreement import disagreement
from augforge.data.readers.lists import CLASS_FILES, lists_images
from augforge.data.readers.values import mark_unlabelled, number
from augforge.data.readers.yolo_rows import Row, Stated
from augforge.data.records import Entry, Reading
from augforge.data.tree import BadFile, Tree, basename, fold, parent, stem
from augforge.errors import UserError
from augforge.images import UnreadableImage, probe

_PLACES = re.compile(r"(?<![^/])(?:images?|imgs?|jpegimages|labels?|annotations?)(?:/|$)")
_STARTS_AS_A_ROW = re.compile(rb"\W*\d[\d.]*\s+[\d.]")


def _key(file: str) -> tuple[str, str]:
    """Equal for an image and its label file, whether they lie side by side or in twin folders."""
    return _PLACES.sub("", fold(parent(file))).rstrip("/"), fold(stem(file))


def label_files(tree: Tree) -> dict[str, list[str]]:
    """Each image's label files, the likeliest first."""
    texts = defaultdict(list)
    for file in tree.annotation_files(".txt"):
        # labels/train.txt belongs to images/train.png; a train.txt at the top is a list of images.
        if basename(file).lower() not in CLASS_FILES and not lists_images(tree, file):
            texts[_key(file)].append(file)
    found = {image: list(texts[key]) for image in tree.images if (key := _key(image)) in texts}
    if tree.chosen_annotations:  # their folder may have any name
        paired = {file for files in found.values() for file in files}
        loose = [(file, file) for files in texts.values() for file in files if file not in paired]
        finder = ImageFinder(tree, loose)
        for reference, file in loose:
            try:
                if owner := finder.find(reference, file):
                    found.setdefault(owner, []).append(file)
            except BadFile as error:
                raise UserError(f"{tree.where(file)}: {error}") from error
    for image, files in found.items():
        files.sort(key=lambda file: (stem(file) != stem(image), "label" not in fold(parent(file))))
    return found


def yolo_label_files(tree: Tree) -> dict[str, list[str]]:
    """The same, unless they are DOTA's, which lie in the same places."""
    files = label_files(tree)
    return {} if signatures.any_is(tree, "DOTA", [each[0] for each in files.values()]) else files


@dataclass
class LabelReader:
    tree: Tree
    options: DatasetOptions
    problems: Problems
    names: Callable[[Collection[float]], dict[int, str]]  # from the class numbers that the labels use
    stated: Stated = field(default_factory=Stated)
    rows: list[tuple[Entry, Row]] = field(default_factory=list)

    def read(self, images: list[tuple[str, str | None]], omits_backgrounds: bool) -> Reading:
        """`omits_backgrounds` is Ultralytics' rule that an image without objects needs no label file."""
        tree, files = self.tree, label_files(self.tree)
        tree.read.update(file for each in files.values() for file in each)
        entries, missing, owners = [], [], defaultdict(list)
        for image, split in dict.fromkeys(images):
            entries.append(entry := tree.entry(image, split))
            if image in files:
                owners[files[image][0]].append((image, entry))
                for file in self._agreeing(image, files[image]):
                    self._read_file(entry, file)
            else:
                missing.append(entry)
        names = self.names({row.index for _, row in self.rows})
        left = self._add_boxes(names)
        self._check_owners(owners)
        # The rule does not hold where backgrounds have empty files, where a split has no labels or has some that
        # no image goes with, or for an image that has a file of its name somewhere else.
        omits_backgrounds &= not any(entry.annotations == [] and not entry.faulty for entry in entries)
        trusted = {entry.split for entry in entries if entry.annotations and omits_backgrounds}
        orphans = self._orphans(set(owners))
        folders = {parent(file) for file in orphans}
        trusted -= {entry.split for file, claims in owners.items() if parent(file) in folders for _, entry in claims}
        strays = {fold(stem(file)) for file in tree.annotation_files(".txt", ".xml", ".json") if file not in tree.read}
        for convention, holds in (("background", True), ("unknown", False)):
            chosen = [
                each for each in missing if (each.split in trusted and fold(stem(each.id)) not in strays) == holds
            ]
            mark_unlabelled(chosen, tree, self.options, self.problems, convention)
        self._report_leftovers({image for image, _ in images}, orphans)
        self.problems.left_behind(tree.where(), left)
        return Reading(
            entries, [names[index] for index in sorted(names)], "cxcywh_relative", skeleton=self.stated.skeleton
        )

    def _agreeing(self, image: str, files: list[str]) -> list[str]:
        """The files to read for an image that may have several."""
        first, *others = files
        # A.txt may be A.jpg's, and a caption may lie beside the image.
        others = [file for file in others if stem(file) == stem(first)]
        others = [file for file in others if _STARTS_AS_A_ROW.match(self.tree.data(file, 64))]
        for other in others:
            if {first, other} <= self.tree.listed_annotations:
                return [first, *others]
            if self.tree.data(first).split() != self.tree.data(other).split():
                raise disagreement(self.tree, first, other, image)
        return [first]

    def _read_file(self, entry: Entry, file: str) -> None:
        entry.annotations = []
        try:
            lines = self.tree.text(file).splitlines()
        except BadFile as error:
            entry.fail(self.problems, "bad_label", self.tree.where(file), str(error))
            return
        for line, text in enumerate(lines, 1):
            if not (words := text.partition("#")[0].split()):
                continue
            try:
                if len(words) < 5:
                    shown = " ".join(words)[:60]
                    raise BadFile(f'expected "class x y width height" with spaces between, not "{shown}".')
                index, *values = _numbers(words)
            except BadFile as error:
                if signatures.format_of(self.tree, file):
                    raise unread.refusal(self.tree, file) from error
                entry.fail(self.problems, "bad_label", self.tree.where(file, line), str(error))
            else:
                self.rows.append((entry, Row(index, tuple(values), self.tree.where(file, line))))

    def _add_boxes(self, names: dict[int, str]) -> Counter[str]:
        if doubtful := yolo_rows.doubtful([row for _, row in self.rows], self.options, self.stated):
            row = doubtful[0]
            raise UserError(
                f"{row.where}: the row has {len(row.values)} values after its class, not a box's 4, and the dataset "
                f"does not show them to be a polygon or to end in a confidence. {yolo_rows.QUESTION}"
            )
        left: Counter[str] = Counter()
        outlined = []
        for entry, row in self.rows:
            try:
                if row.index not in names:
                    raise BadFile(f"class {row.index:g} has no name. The names go from {min(names)} to {max(names)}.")
                entry.add(annotation := yolo_rows.parse(row, names[int(row.index)], self.options, self.stated, left))
                outlined += [(annotation, annotation.polygon[0][0])] if annotation.polygon else []
            except BadFile as error:
                entry.fail(self.problems, "bad_label", row.where, str(error))
        if yolo_rows.are_oriented([points for _, points in outlined], self.options, self.stated):
            for annotation, _ in outlined:
                annotation.oriented = True
        return left

    def _check_owners(self, owners: dict[str, list[tuple[str, Entry]]]) -> None:
        """a.jpg and a.png can share a.txt only if they show the same picture."""
        for file, claims in owners.items():
            images = sorted({image for image, _ in claims})
            if len(images) > 1 and not _same_picture(self.tree, images):
                message = f"it could label {' or '.join(images)}, which differ. Rename or remove one of them."
                self.problems.error("ambiguous_image", self.tree.where(file), message)
                for _, entry in claims:
                    entry.blame(self.problems[-1])

    def _orphans(self, used: set[str]) -> list[str]:
        """Label files without an image, beside those that have one."""
        tree, folders = self.tree, {parent(file) for file in used}
        unread = (file for file in tree.annotation_files(".txt") if file not in tree.read and parent(file) in folders)
        return [file for file in unread if _STARTS_AS_A_ROW.match(tree.data(file, 64))]

    def _report_leftovers(self, read: set[str], orphans: list[str]) -> None:
        tree = self.tree
        for file in orphans:
            self.problems.warn("missing_image", tree.where(file), "no image goes with this label file.")
            tree.read.add(file)
        if unlisted := [image for image in tree.images if image not in read]:
            message = f"images that no split names are left out ({len(unlisted):,}), such as {unlisted[0]}."
            self.problems.note("not_listed", tree.where(), message)


def _numbers(words: list[str]) -> list[float]:
    try:
        return list(map(float, words))  # several times as fast, which long polygons need
    except ValueError:
        return [number(word.removesuffix(",")) for word in words]


def _same_picture(tree: Tree, images: list[str]) -> bool:
    try:
        pictures = np.array([probe(tree.data(image)).thumbnail for image in images], float)
    except BadFile, UnreadableImage:
        return False
    return bool(np.abs(pictures - pictures[0]).mean(axis=(1, 2)).max() < 4)
