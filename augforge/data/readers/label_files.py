"""The text files that YOLO and Darknet share: one box a line, and lists of images and of classes."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.readers.values import mark_unlabelled, number
from augforge.data.records import Entry, Mark, Reading
from augforge.data.tree import BadFile, Tree, basename, fold, parent, split_of_annotations, split_of_folder, stem
from augforge.errors import UserError
from augforge.images import UnreadableImage, probe

MAX_RELATIVE = 1.5  # beyond this a value is not a box over the edge, but pixels
CLASS_FILES = ("classes.txt", "_darknet.labels", "labels.txt", "classes.names", "obj.names")
_PLACES = re.compile(r"(?<![^/])(?:images?|imgs?|jpegimages|labels?|annotations?)(?:/|$)")


def _key(file: str) -> tuple[str, str]:
    """Equal for an image and its label file, whether they lie side by side or in twin folders."""
    return _PLACES.sub("", fold(parent(file))).rstrip("/"), fold(stem(file))


def label_files(tree: Tree) -> dict[str, str]:
    """Each image's label file, where it has one."""
    texts = defaultdict(list)
    for file in tree.with_suffix(".txt"):
        if basename(file).lower() not in CLASS_FILES:
            texts[_key(file)].append(file)
    found = {}
    for image in tree.images:
        if files := texts.get(_key(image)):
            # labels/train.txt belongs to images/train.png; a train.txt at the top is a list of images.
            files = [file for file in files if not _lists_images(tree, file)]
            ranked = sorted(files, key=lambda file: (stem(file) != stem(image), "label" not in fold(parent(file))))
            if ranked:
                found[image] = ranked[0]
    return found


def _lists_images(tree: Tree, file: str) -> bool:
    return bool(split_of_folder(stem(file)) and re.search(rb"\.[A-Za-z]{3,4}\s*$", tree.data(file, 4096), re.M))


def lines(tree: Tree, file: str) -> list[str]:
    try:
        return [line.strip() for line in tree.text(file).splitlines()]
    except BadFile as error:
        raise UserError(f"{tree.where(file)}: {error}") from error


def listed_images(tree: Tree, file: str, problems: Problems) -> list[str]:
    images = []
    for line, reference in enumerate(lines(tree, file), 1):
        try:
            if image := reference and tree.find_image(reference, file):
                images.append(image)
            elif reference:
                problems.warn("missing_image", tree.where(file, line), f'no image "{reference}" in the dataset.')
        except BadFile as error:
            problems.error("ambiguous_image", tree.where(file, line), str(error))
    return images


def images_by_list_files(tree: Tree, problems: Problems) -> list[tuple[str, str | None]]:
    """Every image with its split, from `train.txt` and its like if there are any, else from its folder."""
    lists = [file for file in tree.with_suffix(".txt") if _lists_images(tree, file)]
    listed = trainval_filling_in([(image, file) for file in lists for image in listed_images(tree, file, problems)])
    return [(image, split_of_annotations(file)) for image, file in listed] or [(image, None) for image in tree.images]


def trainval_filling_in(listed: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Images with the files that list them. A `trainval.txt` keeps only those that no other list has."""
    kept = [(image, file) for image, file in listed if stem(file).lower() != "trainval"]
    taken = {image for image, _ in kept}
    return kept + [(image, file) for image, file in listed if image not in taken]


def class_names(tree: Tree) -> list[str] | None:
    files = [*tree.named(*CLASS_FILES), *tree.with_suffix(".names")]
    # LabelImg leaves a classes.txt in each folder, and an early one may lack the classes added later.
    found = {file: [name for name in lines(tree, file) if name] for file in files}
    longest = max(found, key=lambda file: len(found[file]), default=None)
    for file, names in found.items():
        if longest and names != found[longest][: len(names)]:
            raise UserError(f"{tree.where(file)} and {tree.where(longest)} list different classes. Make them agree.")
    return found[longest] if longest else None


@dataclass
class LabelReader:
    tree: Tree
    problems: Problems
    names: dict[int, str]
    keypoints: int = 0  # values that follow the box in a pose file
    left: Counter[str] = field(default_factory=Counter)

    def read(self, images: list[tuple[str, str | None]], options: DatasetOptions, omits_backgrounds: bool) -> Reading:
        """`omits_backgrounds` is Ultralytics' rule that an image without objects needs no label file."""
        tree, files = self.tree, label_files(self.tree)
        entries, missing, owners = [], [], defaultdict(list)
        for image, split in dict.fromkeys(images):
            entries.append(entry := tree.entry(image, split))
            if image in files:
                owners[files[image]].append((image, entry))
                self._read_file(entry, files[image])
            else:
                missing.append(entry)
        self._check_owners(owners)
        # The rule does not hold where backgrounds have empty files, or where a whole split has no labels.
        omits_backgrounds &= not any(entry.marks == [] and not entry.faulty for entry in entries)
        trusted = {entry.split for entry in entries if entry.marks and omits_backgrounds}
        for convention, holds in (("background", True), ("unknown", False)):
            chosen = [entry for entry in missing if (entry.split in trusted) == holds]
            mark_unlabelled(chosen, tree, options, self.problems, convention)
        self._report_leftovers({image for image, _ in images}, files)
        self.problems.left_behind(tree.where(), self.left)
        return Reading(entries, [self.names[index] for index in sorted(self.names)], "cxcywh_relative")

    def _read_file(self, entry: Entry, file: str) -> None:
        entry.marks = []
        try:
            rows = self.tree.text(file).splitlines()
        except BadFile as error:
            entry.fail(self.problems, "bad_label", self.tree.where(file), str(error))
            return
        for line, row in enumerate(rows, 1):
            try:
                if words := row.partition("#")[0].split():
                    entry.add(Mark(*self._parse(words), self.tree.where(file, line)))
            except BadFile as error:
                entry.fail(self.problems, "bad_label", self.tree.where(file, line), str(error))

    def _parse(self, words: list[str]) -> tuple[str, tuple[float, ...]]:
        if len(words) < 5:
            raise BadFile(f'expected "class x y width height" with spaces between, not "{" ".join(words)[:60]}".')
        index, *values = (number(word.removesuffix(",")) for word in words)
        if index not in self.names:
            known = f"The names go from {min(self.names)} to {max(self.names)}"
            raise BadFile(f"class {words[0]} has no name. {known}.")
        if self.keypoints and len(values) >= 4 + self.keypoints:
            self.left["keypoints"] += 1
            values = values[:4]
        if len(values) % 2:
            self.left["confidences"] += 1
            values.pop()
        if (largest := max(map(abs, values))) > MAX_RELATIVE:
            raise BadFile(f"{largest:g} looks like pixels. YOLO values are fractions of the image, from 0 to 1.")
        if len(values) > 4:
            self.left["outlines"] += 1
            (left, top), (right, bottom) = (pick(np.reshape(values, (-1, 2)), axis=0) for pick in (np.min, np.max))
            values = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
        return self.names[int(index)], tuple(map(float, values))

    def _check_owners(self, owners: dict[str, list[tuple[str, Entry]]]) -> None:
        """a.jpg and a.png can share a.txt only if they show the same picture."""
        for file, claims in owners.items():
            images = sorted({image for image, _ in claims})
            if len(images) > 1 and not _same_picture(self.tree, images):
                message = f"it could label {' or '.join(images)}, which differ. Rename or remove one of them."
                self.problems.error("ambiguous_image", self.tree.where(file), message)
                for _, entry in claims:
                    entry.faulty = True

    def _report_leftovers(self, read: set[str], files: dict[str, str]) -> None:
        tree, used = self.tree, set(files.values())
        folders = {parent(file) for file in used}
        for file in tree.with_suffix(".txt"):
            if file not in used and parent(file) in folders and re.match(rb"\W*\d[\d.]*\s+[\d.]", tree.data(file, 64)):
                self.problems.warn("missing_image", tree.where(file), "no image goes with this label file.")
        if unread := [image for image in tree.images if image not in read]:
            message = f"images that no split names are left out ({len(unread):,}), such as {unread[0]}."
            self.problems.note("not_listed", tree.where(), message)


def _same_picture(tree: Tree, images: list[str]) -> bool:
    try:
        pictures = np.array([probe(tree.data(image)).thumbnail for image in images], float)
    except (BadFile, UnreadableImage):
        return False
    return bool(np.abs(pictures - pictures[0]).mean(axis=(1, 2)).max() < 4)
