"""The one task: turn a shard into a Parquet file, which appears by rename."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from augforge.boxes import Boxes
from augforge.data.records import Record
from augforge.engine.pipeline import Output, Pipeline
from augforge.engine.plan import Shard
from augforge.feeding import ahead
from augforge.images import encode, is_lossless
from augforge.seeds import digest, fingerprint
from augforge.storage import appearing

ROW_GROUP_BYTES = 16_000_000
TALLY_KEY = "augforge"
COUNTS = ("rows", "boxes", "boxes_clipped", "boxes_dropped", "redrawn", "rejected", "skipped", "unchanged")
Row = dict[str, Any]


@dataclass
class Tally:
    """Kept in the file's footer, so that a resumed run reports what an undisturbed one would."""

    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COUNTS, 0))
    skipped: list[dict[str, Any]] = field(default_factory=list)

    def add(self, **counts: int) -> None:
        self.counts = {name: total + counts.get(name, 0) for name, total in self.counts.items()}


def read_tally(path: Path) -> Tally | None:
    """None unless the file is a whole shard."""
    try:
        return Tally(**json.loads(pq.read_metadata(path).metadata[TALLY_KEY.encode()]))
    except (OSError, ValueError, KeyError):
        return None


def build_shard(shard: Shard, folder: Path) -> Tally:
    tally, schema = Tally(), shard.layout.schema()
    # Images are compressed already, and nothing filters on them.
    plain = [name for name in schema.names if name not in ("image", "objects")]
    with (
        appearing(folder / shard.file_name) as path,
        pq.ParquetWriter(
            path, schema, compression=dict.fromkeys(plain, "zstd"), use_dictionary=False, write_statistics=False
        ) as writer,
    ):
        rows: list[Row] = []
        size = 0
        for row in _augmented_rows(shard, tally) if shard.branch.steps else _plain_rows(shard):
            tally.add(rows=1, boxes=len(row["objects"]["bbox"]) if row["objects"] else 0)
            rows.append(row)
            size += len(row["image"]["bytes"])
            if size >= ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_pylist(rows, schema))
                rows, size = [], 0
        if rows:
            writer.write_table(pa.Table.from_pylist(rows, schema))
        writer.add_key_value_metadata({TALLY_KEY: json.dumps(asdict(tally))})
    return tally


def _plain_rows(shard: Shard) -> Iterator[Row]:
    for record, copies in shard.work:
        data = record.read()
        for copy in copies:
            yield _row(shard, record, copy, data, record.boxes)


def _augmented_rows(shard: Shard, tally: Tally) -> Iterator[Row]:
    pipeline = Pipeline(shard.branch, shard.settings)
    for output, data in ahead(partial(_stored, shard), pipeline.run(shard.work), pipeline.depth(shard.work)):
        tally.add(rejected=output.rejections)
        if not (ruling := output.ruling):
            tally.add(skipped=1)
            tally.skipped.append({"source_id": output.record.id or None, "copy": output.copy, "reason": output.failure})
            continue
        sample = output.sample
        tally.add(boxes_clipped=ruling.clipped, boxes_dropped=ruling.dropped, unchanged=data is output.data)
        tally.add(redrawn=output.attempt - output.rejections)
        yield _row(shard, output.record, output.copy, data, ruling.boxes) | {
            "width": sample.width,
            "height": sample.height,
            "label": sample.label,
            "trace": json.dumps(output.trace),
        }


def _stored(shard: Shard, output: Output) -> tuple[Output, bytes]:
    if not output.ruling or output.untouched:
        return output, output.data
    wanted = shard.images.format
    lossless = wanted == "png" or (wanted == "auto" and not shard.branch.sampled and is_lossless(output.data))
    return output, encode(output.sample.image, lossless, shard.images.quality)


def _row(shard: Shard, record: Record, copy: int, data: bytes, boxes: Boxes | None) -> Row:
    return {
        "id": fingerprint(shard.split, shard.branch.name, record.id, copy)[:20],
        "source_id": record.id or None,
        "branch": shard.branch.name,
        "image": {"bytes": data, "path": None},
        "width": record.width,
        "height": record.height,
        "objects": None if boxes is None else {"bbox": boxes.xywh.tolist(), "category": boxes.labels.tolist()},
        "label": record.label,
        "trace": "[]",
        "group": record.group or digest(data)[:12],
        "leaked": record.leaked,
    }
