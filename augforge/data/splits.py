"""Groups of related images, the leaks between splits, and the stratified group split."""

import hashlib
import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from augforge.data.duplicates import NEAR, Groups, Links, link_near, thumbnails, warped_pairs
from augforge.data.records import Record, Source, wholes
from augforge.data.scan_cache import remembering
from augforge.data.split_options import SplitOptions
from augforge.data.tile_names import place_of
from augforge.data.videos import stretches_in
from augforge.seeds import derive_seed


def find_copies(records: Sequence[Record], in_train: np.ndarray, threshold: float = NEAR) -> tuple[Groups, np.ndarray]:
    """Groups of near-duplicates, and for each record whether one of its own duplicates is in train."""

    def search() -> bytes:
        groups, touches = _search(records, in_train, threshold)
        return np.array([groups.roots(), touches], "<i4").tobytes()

    key = hashlib.sha256(f"{threshold!r} ".encode() + in_train.tobytes())
    for record in records:
        key.update(f"{record.id!r} {record.digest}".encode() + np.asarray(record.thumbnail).tobytes())
    with remembering(__name__) as remembered:
        roots, touches = np.frombuffer(remembered(key.hexdigest(), search), "<i4").reshape(2, len(records))
    groups = Groups(len(records))
    groups.join(np.arange(len(records)), roots.astype(int))
    return groups, touches.astype(bool)


def _search(records: Sequence[Record], in_train: np.ndarray, threshold: float) -> tuple[Groups, np.ndarray]:
    groups = Groups(len(records))
    groups.join_equal(record.digest for record in records)
    # Identical files are compared once.
    distinct, twin_of = np.unique(groups.roots(), return_inverse=True)
    links, pictures = Links(np.isin(np.arange(len(distinct)), twin_of[in_train])), thumbnails(records)
    link_near(pictures[distinct], links, threshold)
    groups.join(distinct, distinct[links.groups.roots()])
    left, right = warped_pairs(records, pictures, groups)
    links.add(twin_of[left], twin_of[right])
    groups.join(left, right)
    return groups, links.touches[twin_of]


def near_any(records: Sequence[Record], seen: Sequence[Record]) -> list[bool]:
    """For each record, whether it has a near-duplicate in `seen`. A tile stands for its frame."""
    if not seen:
        return [False] * len(records)
    seen, asked = wholes(seen), wholes(records)
    _, touches = find_copies([*seen, *asked], np.arange(len(seen) + len(asked)) < len(seen))
    near = dict(zip(asked, touches[len(seen) :].tolist(), strict=True))
    return [near[record.whole] for record in records]


def mark_leaks(held_out: Sequence[Record], seen: Sequence[Record]) -> None:
    for record, near in zip(held_out, near_any(held_out, seen), strict=True):
        record.leaked |= near


def mark_groups(source: Source, options: SplitOptions | None, withheld: Container[Record] = ()) -> None:
    """Set each record's `group`, and `leaked` on held-out records that have a near-duplicate in train.

    Nothing learns from the `withheld` training images, so they leak nothing.
    """
    if source.frames:
        _mark_tiles(source, options, withheld)
        return
    records = source.records()
    in_train = np.arange(len(records)) < len(source.splits.get("train", ()))
    # A run has decided already whether its unannotated rows leak.
    is_run = all(record.provenance for record in records)
    can_leak = [record not in withheld and (record.annotated or not is_run) for record in records]
    groups, touches = find_copies(records, in_train & np.array(can_leak, bool))
    touches |= np.array(
        [
            # A new split has a new train to leak from.
            bool(record.provenance and record.provenance.leaked) and not (options and options.replaces(split))
            for split, members in source.splits.items()
            for record in members
        ],
        bool,
    )
    for record, root, leaked in zip(records, groups.roots().tolist(), touches & ~in_train, strict=True):
        record.copies, record.leaked = root, bool(leaked)
    join_named(groups, source, records, options)
    for record, root in zip(records, groups.roots(), strict=True):
        record.group = records[root].digest[:12]


def _mark_tiles(source: Source, options: SplitOptions | None, withheld: Container[Record]) -> None:
    """Each has its frame's marks. A frame is withheld only if all its tiles are."""
    splits = {split: wholes([*source.frames[split], *tiles]) for split, tiles in source.splits.items()}
    seen = {tile.whole for tile in source.records() if tile not in withheld}
    unseen = {tile.whole for tile in source.records()} - seen
    mark_groups(replace(source, splits=splits, frames={}), options, unseen)
    for tile in source.records():
        tile.copies, tile.group, tile.leaked = tile.whole.copies, tile.whole.group, tile.whole.leaked


def pattern_key(record: Record, pattern: str) -> object:
    match = re.search(pattern, record.original_id)
    return match and (match.groups() or match.group())


def join_named(groups: Groups, source: Source, records: Sequence[Record], options: SplitOptions | None) -> None:
    """Join the records that an earlier run, the user's `pattern` or `column`, or a video's or frame's name ties."""
    pattern, column, gap = (options.pattern, options.column, options.gap) if options else (None, None, None)
    matches = [pattern_key(record, pattern) if pattern else None for record in records]
    values = [record.columns.get(column) if column else None for record in records]
    # The user's grouping overrides the video's name, or one long video could never be split.
    videos = [
        video if match is None and value is None else None
        for video, match, value in zip(stretches_in(source, records, gap), matches, values, strict=True)
    ]
    inherited = [(record.provenance and record.provenance.group) or None for record in records]
    frames = [(place := place_of(record.original_id)) and place[0] for record in records]
    for keys in (inherited, matches, values, videos, frames):
        groups.join_equal(keys)


def stratified_group_split(
    groups: list[list[Record]], shares: dict[str, float], classes: int, seed: int
) -> dict[str, list[Record]]:
    """Greedily assign each group to the split that is furthest below its target share of images and classes."""
    rng = np.random.default_rng(derive_seed(seed, "split"))
    group_counts = []
    totals = np.zeros(classes + 1)
    for group in groups:
        counts = sum((record.class_counts() for record in group), Counter({classes: len(group)}))
        group_counts.append((np.array(list(counts)), np.array(list(counts.values()), float)))
        totals[group_counts[-1][0]] += group_counts[-1][1]
    wanted = np.array(list(shares.values())) / sum(shares.values())
    # Groups that weigh most go first, while there is room. The jitter lets seeds differ in those too.
    weights = np.array([(counts / totals[kinds]).max() for kinds, counts in group_counts])
    order = np.argsort(-weights * rng.uniform(0.5, 1.5, len(groups)))
    filled = np.zeros((len(shares), classes + 1))
    assigned: list[list[Record]] = [[] for _ in shares]
    for position, index in enumerate(order):
        kinds, counts = group_counts[index]
        part = counts / totals[kinds]
        # How full each split would be, in what this group holds, with half of the group added.
        fullness = (filled[:, kinds] + part / 2) @ (part * np.where(kinds == classes, 2, 1)) / wanted
        empty = np.array([not records for records in assigned])
        if len(groups) - position <= empty.sum():
            fullness[~empty] = np.inf
        choice = fullness.argmin()
        filled[choice, kinds] += part
        assigned[choice] += groups[index]
    return {
        split: sorted(records, key=lambda record: record.id) for split, records in zip(shares, assigned, strict=True)
    }
