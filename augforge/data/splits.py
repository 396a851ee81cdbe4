"""Groups of related images, the leaks between splits, and new splits that have none."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from augforge.data.duplicates import NEAR, Groups, near_pairs, thumbnails, warped_pairs
from augforge.data.problems import Where
from augforge.data.records import INHERITED_GROUP, INHERITED_LEAK, INHERITED_MIX, SPLITS, Record, Source
from augforge.data.split_options import SplitOptions
from augforge.errors import UserError, plural, suggest
from augforge.seeds import derive_seed

# Looser than NEAR, so that a blurred or recoloured training image does not become a held-out one's twin.
APART = 0.98


def find_copies(records: Sequence[Record], in_train: np.ndarray, threshold: float = NEAR) -> tuple[Groups, np.ndarray]:
    """Groups of near-duplicates, and for each record whether one of its own duplicates is in train."""
    groups = Groups(len(records))
    groups.join_equal(record.digest for record in records)
    # Identical files are compared once.
    distinct, twin_of = np.unique(groups.roots(), return_inverse=True)
    trained = np.zeros(len(records), bool)
    trained[distinct[twin_of[in_train]]] = True
    touches = trained.copy()

    def link(left: np.ndarray, right: np.ndarray) -> None:
        groups.join(left, right)
        touches[left[trained[right]]] = touches[right[trained[left]]] = True

    pictures = thumbnails(records)
    for left, right in near_pairs(pictures[distinct], threshold):
        link(distinct[left], distinct[right])
    left, right = warped_pairs(records, pictures, groups)
    link(distinct[twin_of[left]], distinct[twin_of[right]])
    return groups, touches[distinct[twin_of]]


def near_any(records: Sequence[Record], seen: Sequence[Record]) -> list[bool]:
    """For each record, whether it has a near-duplicate in `seen`."""
    if not seen:
        return [False] * len(records)
    _, touches = find_copies([*seen, *records], np.arange(len(seen) + len(records)) < len(seen))
    return list(map(bool, touches[len(seen) :]))


def mark_leaks(held_out: Sequence[Record], seen: Sequence[Record]) -> None:
    for record, near in zip(held_out, near_any(held_out, seen), strict=True):
        record.leaked |= near


def mark_groups(source: Source, options: SplitOptions | None) -> None:
    """Set each record's `group`, and `leaked` on held-out records that have a near-duplicate in train."""
    records = source.records()
    in_train = np.arange(len(records)) < len(source.splits.get("train", ()))
    groups, touches = find_copies(records, in_train)
    if not options:  # new splits have a new train to leak from
        touches |= np.array([bool(record.columns.get(INHERITED_LEAK)) for record in records], bool)
    for record, root, leaked in zip(records, groups.roots().tolist(), touches & ~in_train, strict=True):
        record.copies, record.leaked = root, bool(leaked)
    _join_named(groups, records, options)
    for record, root in zip(records, groups.roots(), strict=True):
        record.group = records[root].digest[:12]


def resplit(source: Source, options: SplitOptions, seed: int, pooled: Sequence[str]) -> dict[str, list[Record]]:
    """Pool the named splits and deal them out again by whole groups."""
    unique = {record.path: record for split in pooled for record in source.splits[split]}
    records = sorted(unique.values(), key=lambda record: record.id)
    if mixed := sum(bool(each.columns.get(INHERITED_MIX)) for each in records):
        message = f"left out {plural(mixed, 'image')} with pasted objects, which would tie the new splits together."
        source.problems.note("pasted_images", Where(source.name), message)
        records = [each for each in records if not each.columns.get(INHERITED_MIX)]
    # An earlier run's sampled pictures are not real, so nothing may be scored on them.
    sampled = {each: None for each in records if INHERITED_GROUP in each.columns and not each.columns.get("source_id")}
    records = [each for each in records if each not in sampled]
    kept = {split: each for split, each in source.splits.items() if split not in pooled}
    shares = {split: share for split, share in options.shares.items() if share > 1e-9 and split not in kept}
    _check_keys(source, records, options)
    groups, _ = find_copies(records, np.zeros(len(records), bool), APART)
    _join_named(groups, records, options)
    members = defaultdict(list)
    for record, root in zip(records, groups.roots().tolist(), strict=True):
        members[root].append(record)
    if len(members) < len(shares):
        raise UserError(
            f"data.split: the images form only {plural(len(members), 'group')}, too few for {len(shares)} splits "
            "that do not leak. Add different footage, or use a narrower pattern."
        )
    made = kept | deal(list(members.values()), shares, len(source.classes), seed)
    for split, share in shares.items():
        reached, share = len(made[split]) / len(records), share / sum(shares.values())
        if abs(reached - share) > 0.05:
            message = f"{split} got {reached:.0%} of the images, not {share:.0%}, because groups stay whole."
            source.problems.note("uneven_split", Where(source.name), message)
    if sampled:
        made["train"] = [*made.get("train", ()), *sampled]
    return {split: made[split] for split in SPLITS if split in made}


def _pattern_key(record: Record, pattern: str) -> object:
    match = re.search(pattern, record.id)
    return match and (match.groups() or match.group())


def _join_named(groups: Groups, records: Sequence[Record], options: SplitOptions | None) -> None:
    groups.join_equal(record.columns.get(INHERITED_GROUP) for record in records)
    if options and options.pattern:
        groups.join_equal(_pattern_key(record, options.pattern) for record in records)
    if options and options.column:
        groups.join_equal(record.columns.get(options.column) for record in records)


def _check_keys(source: Source, records: Sequence[Record], options: SplitOptions) -> None:
    if options.pattern and records and not any(_pattern_key(record, options.pattern) for record in records):
        raise UserError(f'data.split.pattern: "{options.pattern}" matches no file name, such as {records[0].id}.')
    known = sorted({column for record in records for column in record.columns})
    if options.column and options.column not in known:
        hint = suggest(options.column, known)
        raise UserError(f'data.split.column: {source.name} has no column "{options.column}".{hint}')


def deal(groups: list[list[Record]], shares: dict[str, float], classes: int, seed: int) -> dict[str, list[Record]]:
    """Give each group to the split that most lacks what it holds: images, and each class."""
    rng = np.random.default_rng(derive_seed(seed, "split"))
    holdings = []
    totals = np.zeros(classes + 1)
    for group in groups:
        counts = sum((record.class_counts() for record in group), Counter({classes: len(group)}))
        holdings.append((np.array(list(counts)), np.array(list(counts.values()), float)))
        totals[holdings[-1][0]] += holdings[-1][1]
    wanted = np.array(list(shares.values())) / sum(shares.values())
    # Groups that weigh most go first, while there is room. The jitter lets seeds differ in those too.
    weights = np.array([(counts / totals[kinds]).max() for kinds, counts in holdings])
    order = np.argsort(-weights * rng.uniform(0.5, 1.5, len(groups)))
    filled = np.zeros((len(shares), classes + 1))
    dealt: list[list[Record]] = [[] for _ in shares]
    for position, index in enumerate(order):
        kinds, counts = holdings[index]
        part = counts / totals[kinds]
        # How full each split would be, in what this group holds, with half of the group added.
        fullness = (filled[:, kinds] + part / 2) @ (part * np.where(kinds == classes, 2, 1)) / wanted
        empty = np.array([not records for records in dealt])
        if len(groups) - position <= empty.sum():
            fullness[~empty] = np.inf
        choice = fullness.argmin()
        filled[choice, kinds] += part
        dealt[choice] += groups[index]
    return {split: sorted(records, key=lambda record: record.id) for split, records in zip(shares, dealt, strict=True)}
