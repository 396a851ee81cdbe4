"""Load a recipe's data: read, rename classes, hide labels, validate, split, limit, mark leaks, and cut tiles."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from augforge.data.hidden_labels import hide_labels, without_labels
from augforge.data.locate import read_dataset
from augforge.data.options import DataOptions, DatasetOptions, Part
from augforge.data.problems import Problems, Where
from augforge.data.records import SPLITS, Entry, Reading, Record, Source
from augforge.data.resplit import resplit
from augforge.data.skeletons import share_skeleton
from augforge.data.splits import mark_groups
from augforge.data.tiles import tile_source
from augforge.data.validate import validate
from augforge.errors import UserError, plural, suggest
from augforge.interfaces.local import Local
from augforge.seeds import derive_seed

EVERY_OTHER_CLASS = "*"
Readings = list[tuple[str, Reading]]  # each with its dataset's name
Place = tuple[str, str]  # an image's supplied split, and its id


def load(options: DataOptions, seed: int = 0, in_memory: Any = None, plugins: Sequence[Local] = ()) -> Source:
    """Sound records, grouped and with leaks marked. Faults stop it unless `on_error` is `skip`."""
    source = gather(options, seed, in_memory, plugins)
    if options.on_error == "stop" or not source.splits:
        source.problems.raise_errors()
    if options.tile:
        tile_source(source, options.tile, seed)
    return source


def gather(options: DataOptions, seed: int = 0, in_memory: Any = None, plugins: Sequence[Local] = ()) -> Source:
    """As `load`, but faults are only recorded, and frames stay whole."""
    parts = options.parts()
    source = Source(options.name, "", [], {}, Problems())
    borrowed = {split: part for split, part in parts.items() if not part.path}
    sets: list[tuple[DatasetOptions, dict[str, Part], Any]] = []
    if options.path or in_memory is not None or borrowed or not parts:
        sets.append((options, borrowed, in_memory))
    sets += [(part, {split: part}, None) for split, part in parts.items() if part.path]
    readings: Readings = []
    for dataset, wanted, memory in sets:
        name = dataset.name
        chosen, reading = read_dataset(dataset, source.problems, memory, plugins=plugins)
        if not reading.entries:
            source.problems.raise_errors("Fix them and try again.")
            raise UserError(f"{name}: no images were found in it, reading it as {chosen}.")
        _rename_classes(reading, dataset.classes, name)
        kept = [split for split in SPLITS if split not in parts] if dataset is options else []
        reading.entries = _select(reading.entries, wanted, kept, name)
        if not source.format:
            source.name, source.format = name, chosen
        readings.append((name, reading))
    share_skeleton(readings)
    if options.labelled:
        _fill_hiding_labels(source, readings, options, seed)
    else:
        _fill(source, readings, options, seed)
    mark_groups(source, options.split)
    return source


def _fill(source: Source, readings: Readings, options: DataOptions, seed: int) -> None:
    if not options.split:  # then the images past the limit need not be opened
        for _, reading in readings:
            reading.entries = _limited(reading.entries, options, seed)
    _validate(source, readings, options)
    source.splits = _new_splits(source, options, seed)


def _fill_hiding_labels(source: Source, readings: Readings, options: DataOptions, seed: int) -> None:
    entries = {(entry.split, entry.id): entry for _, reading in readings for entry in reading.entries}
    places = _places_without_labels(source, readings, options, seed)
    annotated = [entries[place] for place in places.get("train", ()) if entries[place].annotated]
    visible = {(entry.split, entry.id) for entry in sample_of(annotated, options.labelled, seed)}
    visible |= {place for split, members in places.items() if split != "train" for place in members}
    for _, reading in readings:
        hide_labels(reading, visible, source.problems)
        if not options.split:
            reading.entries = _limited(reading.entries, options, seed)
    _validate(source, readings, options)
    sound = {(split, record.id): record for split, records in source.splits.items() for record in records}
    splits = {split: [sound[place] for place in members if place in sound] for split, members in places.items()}
    source.splits = {split: records for split, records in splits.items() if records}


def _places_without_labels(
    source: Source, readings: Readings, options: DataOptions, seed: int
) -> dict[str, list[Place]]:
    """Each split's images. Which labels are hidden depends on the splits, so new ones are made from no label at all."""
    if not options.split:
        entries = _limited([entry for _, reading in readings for entry in reading.entries], options, seed)
        return {split: [(split, entry.id) for entry in entries if entry.split == split] for split in SPLITS}
    blind = Source(source.name, source.format, [], {}, Problems())
    bare = [(name, replace(each, entries=list(map(without_labels, each.entries)))) for name, each in readings]
    _validate(blind, bare, options)
    places = {record: (split, record.id) for split, records in blind.splits.items() for record in records}
    made = _new_splits(replace(blind, problems=source.problems), options, seed)
    return {split: [places[record] for record in records] for split, records in made.items()}


def _limited(entries: list[Entry], options: DataOptions, seed: int) -> list[Entry]:
    by_split = {split: [entry for entry in entries if entry.split == split] for split in SPLITS}
    return [entry for split in SPLITS for entry in sample_of(by_split[split], options.limit_of(split), seed)]


def _validate(source: Source, readings: Readings, options: DataOptions) -> None:
    pixel_range = options.pixel_range  # one for all splits, wherever they come from
    for name, reading in readings:
        reading.pixel_range = reading.pixel_range or pixel_range
        _merge(source, reading, validate(reading, source.problems, name), name)
        pixel_range = pixel_range or reading.pixel_range
    source.splits = {split: source.splits[split] for split in SPLITS if split in source.splits}


def _new_splits(source: Source, options: DataOptions, seed: int) -> dict[str, list[Record]]:
    if not options.split:
        return source.splits
    made = resplit(source, options.split, seed, options.parts())
    return {split: sample_of(records, options.limit_of(split), seed) for split, records in made.items()}


def sample_of[Image: (Entry, Record)](items: Sequence[Image], limit: int | None, seed: int) -> list[Image]:
    """A seeded random sample, in the given order. A larger limit keeps all that a smaller one chose."""
    if limit is None or limit >= len(items):
        return list(items)
    ranked = sorted(range(len(items)), key=lambda index: derive_seed(seed, "limit", items[index].id))
    return [items[index] for index in sorted(ranked[:limit])]


def _rename_classes(reading: Reading, changes: dict[str, str | None], name: str) -> None:
    for old in changes:
        if old != EVERY_OTHER_CLASS and old not in reading.classes:
            raise UserError(f'data.classes: {name} has no class "{old}".{suggest(old, reading.classes)}')
    new = {old: changes.get(old, changes.get(EVERY_OTHER_CLASS, old)) for old in reading.classes}
    reading.classes = list(dict.fromkeys(label for label in new.values() if label is not None))
    if not changes:
        return
    if not reading.classes:
        raise UserError(f"data.classes: no class of {name} is left.")
    reading.entries = [entry for entry in reading.entries if entry.label is None or new[entry.label] is not None]
    for entry in reading.entries:
        entry.label = None if entry.label is None else new[entry.label]
        if entry.annotations:
            entry.annotations = [
                replace(annotation, name=to)
                for annotation in entry.annotations
                if (to := new[annotation.name]) is not None
            ]


def _select(entries: list[Entry], wanted: dict[str, Part], kept: list[str], name: str) -> list[Entry]:
    """The entries of the `kept` splits, and those that `wanted` moves to another split."""
    present = [split for split in SPLITS if any(entry.split == split for entry in entries)]
    moved = []
    for split, part in wanted.items():
        use = part.use or (present[0] if len(present) == 1 else split)
        if use not in present:
            raise UserError(f"data.{split}: {name} has no {use} split. Set `use:` to one of: {', '.join(present)}.")
        moved += [replace(entry, split=split) for entry in entries if entry.split == use]
        kept = [each for each in kept if each != use]
    return [entry for entry in entries if entry.split in kept] + moved


def _merge(source: Source, reading: Reading, splits: dict[str, list[Record]], name: str) -> None:
    """Add one dataset's splits. Classes are matched by name, never by number."""
    unknown = [label for label in reading.classes if label not in source.classes]
    if source.classes and unknown:
        if len(unknown) == len(reading.classes):
            raise UserError(
                f"{name} shares no class with {source.name}: {', '.join(unknown)} against "
                f"{', '.join(source.classes)}. Give them the same names with `classes:`."
            )
        message = f"{plural(len(unknown), 'class')} that {source.name} lacks: {', '.join(unknown)}."
        source.problems.note("extra_classes", Where(name), message)
    source.classes += unknown
    source.keep_alive.append(reading.keep_alive)
    source.credits += reading.credits
    numbers = [source.classes.index(label) for label in reading.classes]
    if numbers != list(range(len(numbers))):
        for record in (record for records in splits.values() for record in records):
            record.label = None if record.label is None else numbers[record.label]
            if record.boxes:
                record.boxes = record.boxes.replace(labels=[numbers[label] for label in record.boxes.labels])
    source.splits |= splits
