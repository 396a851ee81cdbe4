"""A run that is read as data, to export it or to build on it, is read as its review leaves it."""

import tempfile
from collections.abc import Container
from pathlib import Path

from augforge.cache import cache_dir
from augforge.data.locate import is_run
from augforge.data.options import DataOptions
from augforge.data.records import Record, Source
from augforge.data.splits import mark_leaks
from augforge.engine.corrections import Corrections
from augforge.engine.run_files import RunFiles
from augforge.errors import UserError
from augforge.images import probe
from augforge.progress import say
from augforge.seeds import digest

RowKey = tuple[str, str]  # a row's id, and its image's digest


def read_as_reviewed(source: Source, options: DataOptions) -> set[RowKey]:
    """Corrects the records that are a run's rows, and drops the outdated ones. Returns those that were rejected."""
    rejected: set[RowKey] = set()
    for folder in dict.fromkeys(each for path in options.local_paths() for each in (path, path.parent) if is_run(each)):
        run = RunFiles(folder)
        corrections = Corrections(run)
        for note in corrections.notes():
            say(f"note: {note}")
        # Two runs may use the same row ids for other pictures.
        touched = corrections.left_out | corrections.labels.keys()
        if touched and options.tile:
            raise UserError(f"data.tile: the review of {folder} is about whole images. Export it, and tile the export.")
        rows = (row for split in run.manifest["files"] for row in run.find_stored(split, id=touched))
        keys = {(row["id"], digest(row["image"]["bytes"])) for row in rows}
        unusable = corrections.outdated | corrections.unknown_class
        drop_rows(source, {key for key in keys if key[0] in unusable})
        records = [record for record in source.records() if _key(record) in keys]
        _correct(source, [each for each in records if each.row_id in corrections.labels], corrections, options)
        rejected |= {_key(record) for record in records if record.row_id in corrections.rejected}
    return rejected


def drop_rows(source: Source, keys: Container[RowKey]) -> None:
    splits = {split: [each for each in records if _key(each) not in keys] for split, records in source.splits.items()}
    source.splits = {split: records for split, records in splits.items() if records}


def _key(record: Record) -> RowKey:
    return record.row_id, record.digest


def _correct(source: Source, records: list[Record], corrections: Corrections, options: DataOptions) -> None:
    folder = tempfile.TemporaryDirectory(dir=cache_dir("tmp"))
    source.keep_alive.append(folder)
    train = set(source.splits.get("train", ()))
    newly_labelled = [record for record in records if record in train and not record.annotated]
    skeleton = source.skeleton
    for record in records:
        corrections.labels[record.row_id].renamed(options.classes).give_to(record, source.classes, skeleton)
        if data := corrections.pictures.get(record.row_id):
            record.digest, record.thumbnail = digest(data), probe(data).thumbnail
            record.path = str(Path(folder.name, record.digest))
            Path(record.path).write_bytes(data)
    # Nothing trained on these before, so they leaked nothing.
    mark_leaks([record for record in source.records() if record not in train], newly_labelled)
