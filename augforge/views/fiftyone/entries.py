"""One sample's entries in a review: what a person did to it, and what it should show."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from augforge.engine.labels import Labels
from augforge.engine.review import REJECT, Correction, Review, Tagged, is_reject
from augforge.engine.run_files import RunFiles
from augforge.interfaces.draw import OUTSIDE
from augforge.seeds import digest
from augforge.views.fiftyone.documents import (
    BOXES,
    DOUBTFUL,
    LABEL,
    LABEL_FIELDS,
    AsBuilt,
    detections_field,
    detections_of,
    indexed_labels,
    label_fields,
    same_box,
    shown_boxes,
    shown_labels,
    size_of,
    synced_text,
)
from augforge.views.fiftyone.shape_documents import KINDS, Document, fields_of, list_name, shapes_of

ACCEPTED, CORRECTED, REJECTED, OUTDATED = "accepted", "corrected", "rejected", "outdated"


class SampleEntries:
    """`sample` is its document as it was read. The methods change `review`, which the caller then writes."""

    def __init__(self, sample: Document, review: Review, run: RunFiles) -> None:
        self.sample, self.review, self.run = sample, review, run
        self.digest, self.built = sample["digest"], AsBuilt.of(sample)
        source = sample.get("source") if self.built.real else None
        self._tagged = Tagged(sample["row_id"], self.digest, [], source)
        self._tag_keys = (sample["row_id"], self.built.digest), self._tagged.key
        self._synced_tags, self._synced_labels = json.loads(sample["synced"])
        #: A frame stays in "To review" while it is being corrected, as the App cannot show a sample outside its view.
        self.is_in_hand = bool(sample.get("to_review"))
        #: Whether the App's editor has let go of it, so that its boxes and shapes can be brought into step.
        self.may_redraw = False

    @cached_property
    def _shown(self) -> Labels:
        return shown_labels(self.sample, [*(self.labels.objects or ()), *(self.built.labels.objects or ())])

    @cached_property
    def _shown_key(self) -> str:
        return self._shown.without_scores().key()

    @property
    def _shown_tags(self) -> list[str]:
        """In an opened sample, the App tags the labels unless it is told otherwise."""
        tags = list(self.sample.get("tags") or ())
        on_labels = (tag for each in self._label_documents for tag in each.get("tags") or ())
        return tags + [REJECT] * (any(map(is_reject, on_labels)) and not any(map(is_reject, tags)))

    @property
    def _label_documents(self) -> list[Document]:
        shapes = [each for field in KINDS for each in shapes_of(self.sample, field)]
        return [*detections_of(self.sample), *shapes] + ([self.sample[LABEL]] if self.sample.get(LABEL) else [])

    @property
    def is_edited(self) -> bool:
        return self._shown_tags != self._synced_tags or self._shown_key != self._synced_labels

    @property
    def tags(self) -> list[str]:
        return self.review.tags(self._tag_keys)

    @property
    def _is_rejected(self) -> bool:
        return self.review.rejects(*self._tag_keys)

    @property
    def labels(self) -> Labels:
        if not (correction := self.review.corrections.get(self.digest)):
            return self.built.labels
        return correction.labels.renamed(self.run.class_changes, self.run.classes)

    @property
    def outdates_outputs(self) -> bool:
        frame_unreviewed = self.built.frame and self.digest not in self.review.corrections
        return self.built.outputs_from not in (None, (Labels() if frame_unreviewed else self.labels).key())

    def save_edits(self) -> bool:
        """Whether there were any."""
        if self._shown_tags != self._synced_tags:
            self._set_tags(self._shown_tags)
        if self._shown_key != self._synced_labels:
            if self._shown_key == self.built.labels.without_scores().key():  # it was undone
                self.review.corrections.pop(self.digest, None)
            elif self._shown.annotated:  # else the whole field was cleared, or deleted
                self._correct(self._shown)
        return self.is_edited

    def accept(self) -> None:
        """Its labels are right as they stand."""
        if self.labels.annotated:
            self.is_in_hand = False
            self._correct(self.labels)
            self._set_tags([tag for tag in self.tags if not is_reject(tag)])

    def add_doubtful(self, ids: set[str]) -> None:
        """Turn the doubtful boxes with these ids into real ones, or all of them if there are no ids."""
        chosen = [each for each in detections_of(self.sample, DOUBTFUL) if not ids or str(each["_id"]) in ids]
        if added := shown_labels({"metadata": self.sample["metadata"], BOXES: {"detections": chosen}}).objects:
            self._correct(replace(self.labels, objects=[*(self.labels.objects or ()), *added]))

    def reject(self) -> None:
        self._set_tags(self.tags + [REJECT] * (not self._is_rejected))

    def restore(self) -> None:
        """A rejected sample comes back as it was. Any other loses its corrections."""
        if self._is_rejected:
            self._set_tags([tag for tag in self.tags if not is_reject(tag)])
        else:
            self.review.corrections.pop(self.digest, None)

    def _set_tags(self, tags: list[str]) -> None:
        for key in self._tag_keys:
            self.review.tagged.pop(key, None)
        self.review.tagged[self._tagged.key] = replace(self._tagged, tags=tags)

    def _correct(self, labels: Labels) -> None:
        source, frame = self.sample.get("source"), self.built.frame
        if frame and source and source.startswith(OUTSIDE) and not self.review.kept(self.digest).is_file():
            if not (data := self._frame_file(source)):
                frame = False  # neither the cache nor the run has it; the labels wait for its return
            else:
                self.review.keep(self.digest, data)
        correction = Correction(self.sample["row_id"], self.digest, source, frame, labels.without_scores())
        self.review.corrections[self.digest] = correction

    def _frame_file(self, name: str) -> bytes | None:
        """The App's copy is the frame's own file, unless it had to be converted."""
        path = Path(self.sample["filepath"])
        if path.is_file() and digest(data := path.read_bytes()) == self.digest:
            return data
        run = RunFiles(self.run.path)
        files = (row["image"]["bytes"] for split in run.all_splits for row in run.find_stored(split, source_id=[name]))
        return next((data for data in files if digest(data) == self.digest), None)

    def changes(self) -> dict[str, Any]:
        """The fields to set, for the sample to show what the review says."""
        labels, sample, is_corrected = self.labels, self.sample, self.digest in self.review.corrections
        as_built = labels.key() == self.built.labels.without_scores().key()
        status = (ACCEPTED if as_built else CORRECTED) if is_corrected else None
        status = REJECTED if self._is_rejected else status
        wanted = self._label_changes(labels) | {"tags": self.tags, "synced": synced_text(self.tags, labels)}
        if sample.get("review_priority") is not None:
            wanted |= {"to_review": not self._is_rejected and (self.is_in_hand or not is_corrected)}
        wanted |= {"model_labelled": self.built.model_labelled and not is_corrected}
        wanted |= {"review": status} if status or sample.get("review") != OUTDATED else {}
        return {name: value for name, value in wanted.items() if value != sample.get(name)}

    def _label_changes(self, labels: Labels) -> dict[str, Any]:
        sample, size = self.sample, size_of(self.sample)
        if labels.key() in (self._shown.key(), self._shown_key):
            # The App may be editing these very documents, so they stay, and so does the time that it checks.
            scored = any("score" in each for each in labels.objects or ())
            boxes = [_without_reject(each, scored) for each in detections_of(sample)]
            fields = {BOXES: sample[BOXES] | {"detections": boxes}} if boxes else {}
            for field in filter(sample.get, KINDS):
                shapes = [_without_reject(each, True) for each in shapes_of(sample, field)]
                fields[field] = sample[field] | {list_name(field): shapes}
            fields |= {LABEL: _without_reject(sample[LABEL], True)} if sample.get(LABEL) else {}
            if self.may_redraw and self._is_out_of_step:
                return _redrawn(sample | fields, self._shown if scored else self._shown.without_scores())
            return fields
        taken = [each["bbox"] for each in labels.objects or ()]
        doubtful = self.built.doubtful.objects and [
            each for each in self.built.doubtful.objects if not any(same_box(each["bbox"], box) for box in taken)
        ]
        labels = replace(labels, skeleton=labels.skeleton or self.built.labels.skeleton)
        return _written(labels, size) | {DOUBTFUL: detections_field(Labels(doubtful), size)}

    @property
    def _is_out_of_step(self) -> bool:
        drawn, shown = indexed_labels(self.sample), self._shown
        if not (drawn.has_shapes or shown.has_shapes):
            return False
        fields = {field for each in shown.objects or () for field in fields_of(each)}
        return replace(drawn, label=shown.label).without_scores().key() != self._shown_key or not all(
            map(self.sample.get, fields)
        )


def _written(labels: Labels, size: tuple[int, int]) -> Document:
    return dict.fromkeys(LABEL_FIELDS) | label_fields(labels, size) | {"last_modified_at": datetime.now(UTC)}


def _redrawn(sample: Document, labels: Labels) -> Document:
    """The boxes keep their documents, and so the tags and attributes that a person gave them."""
    fields, earlier = _written(labels, size_of(sample)), [each for each, _ in shown_boxes(sample)]
    if len(earlier) <= len(labels.objects or ()):
        for new, old in zip(detections_of(fields), earlier, strict=False):
            new |= {name: old[name] for name in old if name not in ("label", "bounding_box", "index")}
    return fields | {LABEL: sample.get(LABEL)}


def _without_reject(label: Document, scored: bool) -> Document:
    kept = {name: value for name, value in label.items() if scored or name != "confidence"}
    return kept | ({"tags": [tag for tag in label["tags"] if not is_reject(tag)]} if label.get("tags") else {})
