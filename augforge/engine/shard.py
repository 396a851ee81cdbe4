"""Turn a shard into a Parquet file, written atomically by a rename."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from augforge.batching import prefetch
from augforge.boxes import Boxes
from augforge.data.records import Record
from augforge.engine.pipeline import Output, Pipeline, Settings
from augforge.engine.table import Layout, Row
from augforge.images import encode, is_lossless
from augforge.recipe.schema import ImageOptions
from augforge.recipe.steps import Branch, Step
from augforge.seeds import digest, fingerprint
from augforge.storage import atomic_write

ROW_GROUP_BYTES = 16_000_000
FOOTER_KEY = "augforge"
COUNTS = ("rows", "boxes", "boxes_clipped", "boxes_dropped", "redrawn", "rejected", "skipped", "unchanged")

Work = tuple[Record, range]  # a source, and which of its copies to make


@dataclass(frozen=True)
class Shard:
    key: str
    split: str
    branch: Branch
    work: tuple[Work, ...]
    layout: Layout
    settings: Settings
    images: ImageOptions

    def __getstate__(self) -> dict[str, object]:
        """A worker needs no thumbnails or whole frames, and the user's own columns might not pickle."""
        work = tuple((replace(record, thumbnail=None, columns={}, frame=None), copies) for record, copies in self.work)
        return vars(self) | {"work": work}

    @property
    def size(self) -> int:
        return sum(len(copies) for _, copies in self.work)

    @property
    def file_name(self) -> str:
        return f"{self.split}-{self.key}.parquet"


@dataclass
class ShardSummary:
    """Kept in the file's footer, so that a resumed run reports what an undisturbed one would."""

    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COUNTS, 0))
    skipped: list[dict[str, Any]] = field(default_factory=list)
    annotated: int = 0  # rows

    def add(self, **counts: int) -> None:
        self.counts = {name: total + counts.get(name, 0) for name, total in self.counts.items()}


def read_summary(path: Path) -> ShardSummary | None:
    """None unless the file is a whole shard, with every page's checksum right."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            summary = ShardSummary(**json.loads(file.metadata.metadata[FOOTER_KEY.encode()]))
            rows = sum(len(file.read_row_group(group, use_threads=False)) for group in range(file.num_row_groups))
    except OSError, ValueError, KeyError, pa.ArrowException:
        return None
    return summary if rows == summary.counts["rows"] else None


def prepare_worker(steps: Sequence[Step]) -> None:
    """Import all that a shard needs. pyarrow imports pandas, if it is installed, on making its first array."""
    for step in steps:
        step.build()
    pa.array([])


def build_shard(shard: Shard, folder: Path, device: str) -> ShardSummary:
    if shard.settings.device != "cpu":
        shard = replace(shard, settings=replace(shard.settings, device=device))
    summary, schema = ShardSummary(), shard.layout.schema()
    # Images are compressed already, and nothing filters on them.
    plain = [name for name in schema.names if name not in ("image", "objects", "parents")]
    with (
        atomic_write(folder / shard.file_name) as path,
        pq.ParquetWriter(
            path,
            schema,
            compression=dict.fromkeys(plain, "zstd"),
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
        ) as writer,
    ):
        rows: list[Row] = []
        size = 0
        for row in _augmented_rows(shard, summary) if shard.branch.steps else _plain_rows(shard):
            objects = row["objects"] or {"bbox": ()}
            summary.add(rows=1, boxes=len(objects["bbox"]) - sum(objects.get("iscrowd", ())))
            summary.annotated += row["objects"] is not None or row["label"] is not None
            rows.append(row)
            size += len(row["image"]["bytes"])
            if size >= ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_pylist(rows, schema))
                rows, size = [], 0
        if rows:
            writer.write_table(pa.Table.from_pylist(rows, schema))
        writer.add_key_value_metadata({FOOTER_KEY: json.dumps(asdict(summary))})
    return summary


def _plain_rows(shard: Shard) -> Iterator[Row]:
    for record, copies in shard.work:
        data = record.read()
        for copy in copies:
            yield _row(shard, record, copy, data, record.boxes)


def _augmented_rows(shard: Shard, summary: ShardSummary) -> Iterator[Row]:
    pipeline = Pipeline(shard.branch, shard.settings)
    for output, data in prefetch(partial(_encoded, shard), pipeline.run(shard.work), pipeline.depth(shard.work)):
        summary.add(rejected=output.rejections)
        if not (kept := output.kept):
            summary.add(skipped=1)
            summary.skipped.append(
                {"source_id": output.record.id or None, "copy": output.copy, "reason": output.failure}
            )
            continue
        sample = output.sample
        unchanged = data is output.data and (kept.boxes is None) == (output.record.boxes is None)
        summary.add(boxes_clipped=kept.clipped, boxes_dropped=kept.dropped, unchanged=unchanged)
        summary.add(redrawn=output.attempt - output.rejections)
        yield _row(shard, output.record, output.copy, data, kept.boxes, output.parents) | {
            "width": sample.width,
            "height": sample.height,
            "label": sample.label,
            "trace": json.dumps(output.trace),
        }


def _encoded(shard: Shard, output: Output) -> tuple[Output, bytes]:
    if not output.kept or output.untouched:
        return output, output.data
    wanted = shard.images.format
    lossless = wanted == "png" or (wanted == "auto" and not shard.branch.sampled and is_lossless(output.data))
    return output, encode(output.sample.image, lossless, shard.images.quality)


def _row(shard: Shard, record: Record, copy: int, data: bytes, boxes: Boxes | None, parents: Sequence[str] = ()) -> Row:
    return {
        "id": fingerprint(shard.split, shard.branch.name, record.id, copy)[:20],
        "source_id": record.id or None,
        "branch": shard.branch.name,
        "image": {"bytes": data, "path": None},
        "width": record.width,
        "height": record.height,
        "objects": shard.layout.objects(boxes),
        "label": record.label,
        "trace": "[]",
        "parents": list(dict.fromkeys(filter(None, [record.id, *record.other_parents, *parents]))),
        "group": record.group or digest(data)[:12],
        "leaked": record.leaked,
    }
