"""New splits that do not leak, as `split:` asks."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from augforge.data.problems import Where
from augforge.data.records import SPLITS, Record, Source
from augforge.data.split_options import NO_SHARE, SplitOptions
from augforge.data.splits import find_copies, join_named, pattern_key, stratified_group_split
from augforge.data.videos import videos_in
from augforge.errors import UserError, plural, suggest

# Looser than NEAR, so that a blurred or recoloured training image does not become a held-out one's twin.
APART = 0.98
SPLIT_ONE_VIDEO = (
    "To split a video by stretches of time, give `split:` a `pattern` that matches the start of the frame number: "
    r"'.*frame\d{3}' keeps each 1,000 frames of a name like dive_frame000120.jpg together."
)


def resplit(source: Source, options: SplitOptions, seed: int, own_data: Collection[str]) -> dict[str, list[Record]]:
    """Pool supplied splits and split them again by whole groups.

    The held-out splits in `own_data`, which the recipe takes from elsewhere, stay as they are.
    """
    movable = [split for split in source.splits if split not in own_data or split == "train"]
    # Data that is a test split and nothing else has no other images to give.
    replaced = [split for split in movable if options.replaces(split)] or movable
    kept = {split: records for split, records in source.splits.items() if split not in replaced}
    records = _pooled(source, options, replaced, kept)
    # An earlier run's sampled pictures are not real, so nothing may be scored on them.
    sampled = {each: None for each in records if each.provenance and not each.provenance.source_id}
    records = [each for each in records if each not in sampled]
    shares = {split: share for split, share in options.shares.items() if share > NO_SHARE and split not in kept}
    _check_keys(source, records, options)
    groups, _ = find_copies(records, np.zeros(len(records), bool), APART)
    join_named(groups, source, records, options)
    members = defaultdict(list)
    for record, root in zip(records, groups.roots().tolist(), strict=True):
        members[root].append(record)
    if len(members) > len(shares):
        made = stratified_group_split(list(members.values()), shares, len(source.classes), seed)
    else:
        made = _one_group_each(source, list(members.values()), shares, options)
    total = sum(shares[split] for split in made)
    for split, chosen in made.items():
        reached, share = len(chosen) / len(records), shares[split] / total
        if abs(reached - share) > 0.05:
            message = f"{split} got {reached:.0%} of the images, not {share:.0%}, because groups stay whole."
            source.problems.note("uneven_split", Where(source.name), message)
    made["train"] += sampled
    made |= kept
    return {split: made[split] for split in SPLITS if split in made}


def _pooled(source: Source, options: SplitOptions, replaced: list[str], kept: dict[str, list[Record]]) -> list[Record]:
    pool = [split for split in replaced if split in (options.pool or SPLITS)]
    if options.pool and not pool:
        raise UserError(f"data.split.pool: {source.name} has no {' or '.join(options.pool)} split to take images from.")
    for split in replaced:
        if split not in pool:
            message = f"left out the supplied {split} split ({len(source.splits[split]):,}), as `split.pool` asks."
            source.problems.note("not_pooled", Where(source.name), message)
    # A data.yaml often gives one folder as both val and test. Pooling the one must not train on the other.
    held_out = {record.digest for records in kept.values() for record in records}
    unique = {
        record.path: record
        for split in pool
        for record in source.splits[split]
        if split == pool[0] or record.digest not in held_out
    }
    records = sorted(unique.values(), key=lambda record: record.id)
    if mixed := sum(bool(each.other_parents) for each in records):
        message = f"left out {plural(mixed, 'image')} with pasted objects, which would tie the new splits together."
        source.problems.note("pasted_images", Where(source.name), message)
    return [each for each in records if not each.other_parents]


def _one_group_each(
    source: Source, groups: list[list[Record]], shares: dict[str, float], options: SplitOptions
) -> dict[str, list[Record]]:
    """As many splits as there are groups. Train gets the group with the most annotated images."""
    too_few = f"the images form only {plural(len(groups), 'group')}, too few for {len(shares)} splits that do not leak."
    if len(groups) < min(len(shares), 2):
        has_video = any(videos_in(source, [record for group in groups for record in group]))
        remedy = SPLIT_ONE_VIDEO if has_video else "Or use a narrower pattern, if you gave one."
        remedy = "Or lower `gap`." if options.gap else remedy
        raise UserError(f"data.split: {too_few} Add different footage. {remedy}")
    if len(groups) < len(shares):
        message = f"{too_few} There is no test split: another video, or other footage, would give one."
        source.problems.note("too_few_groups", Where(source.name), message)

    def size(group: list[Record]) -> tuple[int, int]:
        return sum(record.annotated for record in group), len(group)

    return dict(zip(shares, sorted(groups, key=size, reverse=True), strict=False))


def _check_keys(source: Source, records: Sequence[Record], options: SplitOptions) -> None:
    if options.pattern and records and not any(pattern_key(record, options.pattern) for record in records):
        example = records[0].original_id
        raise UserError(f'data.split.pattern: "{options.pattern}" matches no file name, such as {example}.')
    known = sorted({column for record in records for column in record.columns})
    if options.column and options.column not in known:
        hint = suggest(options.column, known)
        raise UserError(f'data.split.column: {source.name} has no column "{options.column}".{hint}')
