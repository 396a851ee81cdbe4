"""Several annotation files about one image: a file of everything beside its splits, or a forgotten backup."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from augforge.data.records import Entry
from augforge.data.tree import Tree, fold, stem
from augforge.errors import UserError

_BACKUP = re.compile(r"(?<![a-z])(copy|old|backup|bak|orig|original)(?![a-z])|\(\d+\)")


class Claim(NamedTuple):
    """What one file says about one image."""

    file: str
    entry: Entry
    names_split: bool = False


def reconcile(tree: Tree, claims: Sequence[Claim]) -> list[Entry]:
    """One entry for each image and split. Files that disagree are refused, unless `annotations` lists each by name."""
    by_image = defaultdict(list)
    for claim in claims:
        by_image[claim.entry.path].append(claim)
    _refuse_backups(tree, list(by_image.values()))
    labelled = {path: _labels(tree, rivals) for path, rivals in by_image.items()}
    ranks = {path: max(map(_rank, rivals)) for path, rivals in by_image.items()}
    found: dict[tuple[str, str], Entry] = {}
    for claim in claims:
        entry = claim.entry
        if _rank(claim) == ranks[entry.path]:
            merged = replace(labelled[entry.path], split=entry.split, columns=entry.columns)
            found.setdefault((entry.split, entry.path), merged)
    return list(found.values())


def disagreement(tree: Tree, first: str, second: str, image: str) -> UserError:
    return UserError(
        f"{tree.where(first)} and {tree.where(second)} disagree about {image}. Remove the one that is out of date, "
        f'or name the right one under `data:`, as in `annotations: "{min(first, second, key=len)}"`. '
        "Files that are each listed there by name are joined."
    )


def _rank(claim: Claim) -> int:
    """A file of everything, or of train and validation, only fills in what the splits' own files leave."""
    return claim.names_split and 1 + (not re.search(r"train[\W_]?val", fold(stem(claim.file))))


def _content(entry: Entry) -> object:
    annotations = entry.annotations or ()
    return entry.label, {
        (
            annotation.name,
            annotation.crowd,
            annotation.rotation,
            *(f"{v:.5g}" for v in annotation.values),
            *annotation.shape_key(),
        )
        for annotation in annotations
    }


def _labels(tree: Tree, rivals: list[Claim]) -> Entry:
    if len(rivals) == 1:
        return rivals[0].entry
    if faulty := [claim.entry for claim in rivals if claim.entry.faulty]:
        return faulty[0]
    first, *others = [each for each in rivals if each.entry.annotations is not None or each.entry.label] or rivals
    entry = first.entry
    for other in others:
        if _content(other.entry) == _content(first.entry):
            continue
        listed = other.file == first.file or {first.file, other.file} <= tree.listed_annotations
        if not listed or other.entry.label != entry.label:
            raise disagreement(tree, first.file, other.file, entry.id)
        entry = replace(entry, annotations=[*(entry.annotations or ()), *(other.entry.annotations or ())])
    return entry


def _refuse_backups(tree: Tree, images: list[list[Claim]]) -> None:
    """An image that only the backup has was taken out on purpose, though the two agree about all others."""
    twins: dict[str, str] = {}
    for rivals in (rivals for rivals in images if len(rivals) > 1):
        backups = {claim.file for claim in rivals if _BACKUP.search(fold(claim.file))} - tree.listed_annotations
        if current := next((claim.file for claim in rivals if claim.file not in backups), None):
            twins |= dict.fromkeys(backups, current)
    for only, *others in images:
        if not others and only.file in twins:
            raise disagreement(tree, twins[only.file], only.file, only.entry.id)
