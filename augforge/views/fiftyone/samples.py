"""A run's rows as FiftyOne samples, as they were before any review."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import batched
from pathlib import Path
from typing import Any

import fiftyone as fo
from pymongo import InsertOne, UpdateOne

from augforge.engine.corrections import labels_before_review
from augforge.engine.frames import ORIGINALS, doubtful_boxes, frame_rows, review_priority
from augforge.engine.labels import Labels
from augforge.engine.plan import FOOTAGE, PROPOSALS
from augforge.engine.run import StoredRun
from augforge.engine.run_files import is_model_labelled
from augforge.engine.table import SOURCES, Layout, Row
from augforge.geometry.keypoints import Skeleton
from augforge.images import portable
from augforge.progress import progress
from augforge.seeds import digest
from augforge.views.fiftyone.documents import (
    BOXES,
    DOUBTFUL,
    INDEXED,
    LABEL,
    LABEL_FIELDS,
    AsBuilt,
    detections_field,
    label_fields,
    synced_text,
)
from augforge.views.fiftyone.flat import flat
from augforge.views.fiftyone.shape_documents import COLUMNS, KINDS, Document

BATCH = 500
FIELDS = {str: fo.StringField, float: fo.FloatField, bool: fo.BooleanField}
LABEL_TYPES = {BOXES: fo.Detections, DOUBTFUL: fo.Detections, LABEL: fo.Classification}
# They tell which picture a sample is and what a person did to it, so they outlast a refresh, even a killed one.
LASTING = ("row_id", "digest", "source", "as_built", "synced", *LABEL_FIELDS)


class Importer:
    """Writes each image into `media`, upright, and each row straight into the dataset's collection.

    That is how FiftyOne imports its own format. `add_samples` validates field by field, and is many times slower.
    A picture that the dataset already shows keeps its sample, and so the fields that the user gave it.
    """

    def __init__(self, dataset: Any, run: StoredRun, media: Path) -> None:
        self.dataset, self.run, self.media = dataset, run, media
        self.values = {check: run.row_values(check) for check in run.checks}
        self.before = labels_before_review(run)
        self.types: dict[str, dict[str, type]] = defaultdict(dict)
        self.now = datetime.now(UTC)
        self.columns = run.object_columns()
        rows = (
            row for split in run.all_splits if "skeleton" in self.columns for row in run.stored_rows(split, ["objects"])
        )
        self.skeleton = next(filter(None, (row["objects"] and row["objects"]["skeleton"] for row in rows)), None)

    def add_rows(self) -> None:
        collection, documents = self.dataset._sample_collection, self._documents()
        earlier = {each["_id"]: each for each in collection.find({"row_id": {"$ne": None}}, [*LASTING[:3], "synced"])}
        by_key = defaultdict(list)
        for each in earlier.values():
            for name in {each["row_id"], each.get("source")} - {None}:
                by_key[name, each["digest"]].append(each["_id"])

        def write(document: Document) -> Any:
            keys = [(document.get(name), document["digest"]) for name in ("row_id", "source")]
            if not (
                old := next((earlier.pop(at) for key in keys for at in by_key.get(key, ()) if at in earlier), None)
            ):
                return InsertOne(document | {"created_at": self.now})
            theirs = ("tags", "synced", *LABEL_FIELDS) if "synced" in old else ()
            return UpdateOne(
                {"_id": old["_id"]}, {"$set": {key: document[key] for key in document if key not in theirs}}
            )

        self.dataset.media_type = "image"
        with progress("Importing", sum(each["rows"] for each in self.run.manifest["splits"].values())) as advance:
            for batch in batched(documents, BATCH, strict=False):
                collection.bulk_write(list(map(write, batch)))
                advance(sum(each["split"] != SOURCES for each in batch))
        collection.delete_many({"_id": {"$in": list(earlier)}})
        self._declare_fields()

    def _documents(self) -> Iterator[Document]:
        """A model-labelled frame is shown unpainted, and only once if the dataset has no more rows of it."""
        run, frames = self.run, frame_rows(self.run)
        names = {row["source_id"] for row in frames.values()}
        rows = (row for split in ORIGINALS for row in run.find_stored(split, source_id=names))
        originals = {row["source_id"]: self._store(row) for row in rows}
        is_apart = any(name.startswith(f"{SOURCES}/") for name in run.manifest["source_files"])  # no branch holds them
        ranked = {row["source_id"]: key for key, row in reversed(frames.items())}
        for split in (each for each in run.all_splits if each != SOURCES or is_apart):
            for row in run.stored_rows(split):
                if row["id"] in frames:
                    priority = (
                        {"review_priority": review_priority(row)} if ranked[row["source_id"]] == row["id"] else {}
                    )
                    yield self._document(split, row, originals[row["source_id"]], True) | priority
                elif split not in ORIGINALS or row["source_id"] not in names:
                    yield self._document(split, row, self._store(row), False)

    def _store(self, row: Row) -> tuple[str, Path]:
        """The image's digest, and its file for the App."""
        checksum, (data, suffix) = digest(row["image"]["bytes"]), portable(row["image"]["bytes"])
        (path := self.media / f"{row['id']}-{checksum[:8]}{suffix}").write_bytes(data)
        return checksum, path

    def _declare_fields(self) -> None:
        add, manifest = self.dataset.add_sample_field, self.run.manifest
        always = dict.fromkeys(("source", "review", "as_built", "synced", INDEXED), str) | {
            "review_priority": float,
            "to_review": bool,
        }
        for name, kind in (self.types["row"] | self.types["check"] | always).items():
            add(name, FIELDS[kind])
        for name in ("steps", "doubts", "parents"):
            add(name, fo.ListField, subfield=fo.StringField)
        for name, kind in (self.types["labels"] | ({BOXES: fo.Detections} if manifest["has_boxes"] else {})).items():
            add(name, fo.EmbeddedDocumentField, embedded_doc_type=kind)
        for name in (name for name, column in COLUMNS.items() if column in self.columns):
            add(name, fo.EmbeddedDocumentField, embedded_doc_type=getattr(fo, f"{KINDS[name]}s"))
        if self.skeleton:
            skeleton = Skeleton.from_json(self.skeleton)
            edges = list(map(list, skeleton.edges))
            self.dataset.default_skeleton = fo.KeypointSkeleton(labels=list(skeleton.names), edges=edges)
        add("drawn", fo.EmbeddedDocumentField, embedded_doc_type=fo.DynamicEmbeddedDocument)
        for name, kind in self.types["drawn"].items():
            add(f"drawn.{name}", FIELDS[kind])

    def _document(self, split: str, row: Row, picture: tuple[str, Path], is_frame: bool) -> Document:
        (checksum, path), trace, size = picture, json.loads(row["trace"]), (row["width"], row["height"])
        drawn = [(str(each.get("transform", step["step"])), each) for step in trace for each in step["drawn"]]
        found = {check: values.get(row["id"], {}) for check, values in self.values.items()}
        split = SOURCES if split in (FOOTAGE, PROPOSALS) else split
        built = self._as_built(split, row, checksum, is_frame)
        origin = {
            "row_id": row["id"],
            "digest": checksum,
            "split": split,
            "branch": row["branch"],
            "source": row["source_id"],
            # A sampler's output has no source, and sorts after all those that have one.
            "family": f"{'train' if split == SOURCES else split}: {row['source_id']}"
            if row["source_id"]
            else f"without a source: {row['id']}",
            "synthetic": not built.real,
            # A check also finds the near-duplicates of outputs.
            "leaked": row["leaked"] or any(each.get("leaked") for each in found.values()),
            "model_labelled": built.model_labelled,
        }
        labels = label_fields(built.labels, size)
        labels |= {DOUBTFUL: detections_field(built.doubtful, size)} if built.doubtful.objects else {}
        self.types["labels"] |= {name: kind for name, kind in LABEL_TYPES.items() if name in labels}
        parameters = flat({name: each | {"transform": None} for name, each in drawn}, self.types["drawn"])
        return {
            "_dataset_id": self.dataset._doc.id,
            "_media_type": "image",
            "_rand": 0.999
            + int(digest(row["id"].encode())[:8], 16) / 2**32 / 1000,  # `take` and `shuffle` need this range
            "last_modified_at": self.now,
            "filepath": str(path),
            "tags": [],
            "metadata": {
                "_cls": "ImageMetadata",
                "width": size[0],
                "height": size[1],
                "size_bytes": path.stat().st_size,
            },
            **flat(origin, self.types["row"]),
            **flat({check: each | {"leaked": None} for check, each in found.items()}, self.types["check"]),
            "steps": list(dict.fromkeys([*(step["step"] for step in trace), *(name for name, _ in drawn)])),
            "parents": row["parents"],
            "doubts": [],
            "drawn": {"_cls": "DynamicEmbeddedDocument", **parameters},
            **labels,
            "as_built": built.text(),
            "synced": synced_text([], built.labels),
        }

    def _as_built(self, split: str, row: Row, checksum: str, is_frame: bool) -> AsBuilt:
        classes, is_plain = self.run.classes, not json.loads(row["trace"])
        stored = Labels.of_row(row, classes)
        labels = self.before.get(checksum, stored) if is_plain else stored
        doubtful = Layout((), False, ("scores",)).objects(doubtful_boxes(row)) if is_frame else None
        is_training_image = (is_plain or is_frame) and split in ("train", SOURCES)
        return AsBuilt(
            real=is_plain or is_frame,
            frame=is_training_image and (is_frame or not labels.annotated),
            model_labelled=is_model_labelled(row),
            digest=digest(row["image"]["bytes"]) if is_frame else checksum,
            labels=replace(labels, skeleton=self.skeleton),
            doubtful=Labels.of_row({"objects": doubtful}, classes),
            outputs_from=(Labels() if is_frame else stored).key() if is_training_image else None,
        )
