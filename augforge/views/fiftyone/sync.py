"""Carry a person's work between FiftyOne's database and `review.json`, in both directions."""

import json
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from augforge.engine.review import REJECT, Review, Tagged, stamp
from augforge.engine.run_files import RunFiles
from augforge.storage import write_json
from augforge.views.fiftyone.documents import AsBuilt
from augforge.views.fiftyone.entries import OUTDATED, SampleEntries
from augforge.views.fiftyone.shape_documents import Document

OURS = {"synced": {"$ne": None}, "as_built": {"$ne": None}}
# FiftyOne takes the time before it writes, so a change can arrive with a time that is already past.
LATE = timedelta(seconds=3)


class Sync:
    """Call it under the mirror's lock. `listed` is a file of the imported samples, from which a deletion shows."""

    def __init__(self, dataset: Any, run: RunFiles, listed: Path) -> None:
        self.samples, self.listed = dataset._sample_collection, listed
        self.run, self.folder = run, run.path.resolve()
        self.forget()

    def forget(self) -> None:
        """The next call then looks at every sample."""
        self._since: datetime | None = None
        self._stamp: object = None
        self._count: int | None = None
        self._relabelled: dict[object, str] = {}  # the names of training images, by sample

    def __call__(self, act: Callable[[SampleEntries], None] | None = None, on: Iterable[object] = ()) -> None:
        """Save what has changed in the database, `act` on the samples with these ids, and show the result."""
        started, chosen = datetime.now(UTC), set(on)
        # If the file has changed under us, there is no telling which samples it is about.
        whole = self._since is None or stamp(self.folder) != self._stamp
        recent = {} if whole or not self._since else {"last_modified_at": {"$gte": self._since - LATE}}
        samples = list(self.samples.find(OURS | {"$or": [recent, {"_id": {"$in": list(chosen)}}]}))
        count = self.samples.estimated_document_count()
        if samples or count != self._count:
            self._merge(samples, self._deleted() if count != self._count else [], act, chosen)
        if whole:
            self._mark_outdated()
        self._since, self._count = started, count

    def _merge(
        self,
        samples: list[Document],
        deleted: list[Tagged],
        act: Callable[[SampleEntries], None] | None,
        chosen: set[object],
    ) -> None:
        self._stamp, review = stamp(self.folder), Review.read(self.folder)
        entries = [SampleEntries(sample, review, self.run) for sample in samples]
        changed = {each.digest for each in entries if each.save_edits()} | {each.digest for each in deleted}
        for each in deleted:
            tags = [*review.tags([each.key]), *[REJECT] * (not review.rejects(each.key))]
            review.tagged[each.key] = Tagged(each.id, each.digest, tags, each.source)
        for entry in entries:
            if act and entry.sample["_id"] in chosen:
                act(entry)
                changed.add(entry.digest)
        if changed:
            review.write()
            self._stamp = stamp(self.folder)
            others = {"digest": {"$in": list(changed)}, "_id": {"$nin": [each["_id"] for each in samples]}}
            twins = (SampleEntries(sample, review, self.run) for sample in self.samples.find(OURS | others))
            entries += [each for each in twins if not each.is_edited]  # else the next call saves that edit
        if deleted:
            self.list_samples()
        before = set(self._relabelled.values())
        for entry in entries:
            entry.is_in_hand &= self._since is not None  # an earlier sitting's corrections are finished
            entry.may_redraw = self._since is None or entry.sample["_id"] in chosen
            self._show(entry)
        if changed and (before or self._relabelled):
            self._mark_outdated()

    def _show(self, entries: SampleEntries) -> None:
        sample = entries.sample
        if changes := entries.changes():
            # If the sample has been edited meanwhile, this matches nothing, and the next call saves that edit.
            unedited = {"_id": sample["_id"], "last_modified_at": sample["last_modified_at"]}
            self.samples.update_one(unedited, {"$set": changes})
        if entries.outdates_outputs:
            self._relabelled[sample["_id"]] = sample["source"]
        else:
            self._relabelled.pop(sample["_id"], None)

    def _mark_outdated(self) -> None:
        made_of = {"$in": list(self._relabelled.values())}
        self.samples.update_many({"review": OUTDATED, "parents": {"$not": made_of}}, {"$set": {"review": None}})
        outputs = {"split": "train", "synthetic": True, "review": None, "parents": made_of}
        self.samples.update_many(outputs, {"$set": {"review": OUTDATED}})

    def list_samples(self) -> None:
        rows: list[list[object]] = [
            [each["row_id"], each["digest"], [], each.get("source") if AsBuilt.of(each).real else None]
            for each in self.samples.find(OURS, ["row_id", "digest", "source", "as_built"])
        ]
        write_json(self.listed, rows)

    def _deleted(self) -> list[Tagged]:
        """A dataset that was emptied has been reset, not judged."""
        if not self.listed.is_file():
            return []
        if not (present := {each["row_id"] for each in self.samples.find(OURS, ["row_id"])}):
            self.listed.unlink()
            return []
        return [Tagged(*row) for row in json.loads(self.listed.read_bytes()) if row[0] not in present]
