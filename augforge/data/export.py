"""Write a dataset for another trainer."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from augforge.data.destination import writing_to
from augforge.data.locate import is_run
from augforge.data.names import safe_names
from augforge.data.options import DataOptions
from augforge.data.records import INHERITED_GROUP, Record, Source
from augforge.data.tree import stem
from augforge.data.writers import WRITERS
from augforge.data.writers.items import Item
from augforge.errors import UserError
from augforge.images import portable
from augforge.progress import progress


@dataclass
class Exported:
    images: Counter[str]
    boxes: Counter[str]
    leaked: int
    not_annotated: int
    rejected: int


def refuse_inside_source(folder: Path, options: DataOptions) -> None:
    """An export among the source's files would be read as part of it next time."""
    for path in options.local_paths():
        root = path / "dataset" if is_run(path) else path.parent if path.suffix in (".yaml", ".yml") else path
        if folder.resolve().is_relative_to(root):
            raise UserError(f"{folder} is inside the data, {root}. Choose a --to outside it.")


def export(
    source: Source, format: str, folder: Path, drop_leaked: bool = False, rejected: Container[tuple[str, str]] = ()
) -> Exported:
    """`rejected` holds the ids and digests of a run's rows that a review has turned down."""
    writer = WRITERS[format]
    if writer.needs_boxes and not source.has_boxes:
        raise UserError(f"{source.name} has no boxes, which {format} needs. Use --format imagefolder.")
    placed = [
        (split, record)
        for split, records in source.splits.items()
        for record in records
        if (record.columns.get("id"), record.digest) not in rejected
    ]
    # An empty label file would teach "nothing here".
    usable = [
        (split, record)
        for split, record in placed
        if record.boxes is not None or not source.has_boxes or (record.label is not None and not writer.needs_boxes)
    ]
    chosen = [(split, record) for split, record in usable if not (drop_leaked and record.leaked)]
    stems = safe_names(_name(record) for _, record in chosen)
    items = [Item(record, split, name) for (split, record), name in zip(chosen, stems, strict=True)]
    with writing_to(folder) as destination, progress("Exporting", len(items)) as advance:
        for item in items:
            data, suffix = portable(item.record.read())
            item.path = f"{writer.image_folder(item, source.classes)}/{item.stem}{suffix}"
            destination.write(item.path, data)
            advance(1)
        for name, text in writer.annotations(items, source.classes):
            destination.write(name, text.encode())
    boxes: Counter[str] = Counter()
    for item in items:
        boxes[item.split] += len(item.record.boxes or ())
    leaked = sum(record.leaked for _, record in usable)
    images = Counter(item.split for item in items)
    return Exported(images, boxes, leaked, len(placed) - len(usable), len(source.records()) - len(placed))


def _name(record: Record) -> str:
    """A run's rows are named after their source and branch."""
    if INHERITED_GROUP not in record.columns:
        return stem(record.id)
    name, branch = stem(record.columns.get("source_id", record.id)), record.columns["branch"]
    return name if branch == "original" else f"{name}_{branch}"
