"""What the tools' readers share: from the images that files name to a reading."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from augforge.data.image_finder import ImageFinder
from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems, Where
from augforge.data.readers import signatures
from augforge.data.readers.agreement import Claim, reconcile
from augforge.data.readers.values import mark_unlabelled
from augforge.data.records import Entry, Reading
from augforge.data.tree import BadFile, Tree, split_of_annotations, split_of_path
from augforge.errors import UserError


def required_files(tree: Tree, name: str, *suffixes: str) -> list[str]:
    if not (files := signatures.files_of(tree, name, *suffixes)):
        raise UserError(f"{tree.name}: no {name} labels were found. They are read from {signatures.READ_FROM[name]}.")
    tree.read.update(files)
    return files


def json_of(tree: Tree, file: str) -> Any:
    try:
        return json.loads(tree.data(file))
    except (ValueError, RecursionError) as error:
        raise BadFile(f"not valid JSON in UTF-8 ({error}).") from error


class Collector:
    """`references` are all the dataset's (image as written, annotation file)."""

    def __init__(
        self, tree: Tree, options: DatasetOptions, problems: Problems, references: Iterable[tuple[str, str]]
    ) -> None:
        self.tree, self.options, self.problems = tree, options, problems
        self.finder = ImageFinder(tree, references)
        self.claims: dict[tuple[str, str], Claim] = {}
        self.left: Counter[str] = Counter()
        self.tags: dict[str, set[str]] = defaultdict(set)  # labels of the whole image, by its path

    def entry(self, reference: str, file: str, where: Where, split: str | None = None) -> Entry | None:
        """The entry that this file has for an image, which is a background until it is given an object."""
        try:
            image = self.finder.find(reference, f"{split}/{file}" if split else file)
        except BadFile as error:
            self.problems.error("ambiguous_image", where, str(error))
            return None
        if not image:
            self.problems.warn("missing_image", where, f'no image "{reference}" in the dataset.')
            return None
        if (file, image) not in self.claims:
            named = split or split_of_annotations(file)
            entry = self.tree.entry(image, named or split_of_path(image))
            entry.annotations = []
            self.claims[file, image] = Claim(file, entry, bool(named))
        return self.claims[file, image].entry

    @contextmanager
    def blaming(self, entry: Entry, where: Where) -> Iterator[None]:
        """A fault in what is read within fails this image, and no other."""
        try:
            yield
        except BadFile as error:
            entry.fail(self.problems, "bad_label", where, str(error))
        except KeyError as error:
            entry.fail(self.problems, "bad_label", where, f"it lacks {error}.")
        except TypeError, ValueError, AttributeError, IndexError:
            entry.fail(self.problems, "bad_label", where, "a value is missing, or is of the wrong kind.")

    def reading(self, classes: Sequence[str] = (), box_format: str = "xyxy", **rest: Any) -> Reading:
        found = reconcile(self.tree, list(self.claims.values()))
        listed = {entry.path for entry in found}
        others = [self.tree.entry(image) for image in self.tree.images if self.tree.path(image) not in listed]
        is_classified = bool(self.tags) and not any(entry.annotations or entry.faulty for entry in found)
        if is_classified and all(len(tags) == 1 for tags in self.tags.values()):
            for entry in found:
                entry.annotations, entry.label = None, min(self.tags.get(entry.path, ()), default=None)
        else:
            self.left["labels of whole images"] += sum(map(len, self.tags.values()))
            for entry in found if is_classified else ():
                entry.annotations = None  # nobody looked for objects
            mark_unlabelled(others, self.tree, self.options, self.problems)
        self.problems.left_behind(self.tree.where(), self.left)
        return Reading(sorted([*found, *others], key=lambda entry: entry.id), list(classes), box_format, **rest)
