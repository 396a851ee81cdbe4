"""What a review means for the rows of a run as it stands."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from augforge.engine.frames import LABELLED, ORIGINALS, shows_frame
from augforge.engine.labels import Labels
from augforge.engine.review import Correction, Review, Tagged
from augforge.engine.run_files import RunFiles, is_model_labelled
from augforge.engine.table import SOURCES, Row
from augforge.errors import plural
from augforge.seeds import digest, fingerprint

UNTOUCHED = "[]"  # the trace of a row that no step made


def labels_before_review(run: RunFiles) -> dict[str, Labels]:
    """By digest, the data's own labels for the pictures that the run was built with corrections for."""
    return {each["digest"]: Labels(**each["before"]) for each in run.manifest.get("reviewed", ())}


class Corrections:
    """The sets hold row ids. `outdated` rows were made from labels that have been corrected since."""

    def __init__(self, run: RunFiles) -> None:
        self._run, self._before = run, labels_before_review(run)
        self._review = Review.read(run.path).in_classes(run.classes, run.class_changes)
        self.rejected: set[str] = set()
        self.outdated: set[str] = set()
        self.unknown_class: set[str] = set()
        #: The labels that take the place of a row's own.
        self.labels: dict[str, Labels] = {}
        #: The picture that takes the place of a painted one.
        self.pictures: dict[str, bytes] = {}
        #: By name, the frames from outside the data that have become training images since the build.
        self.new_sources: dict[str, Row] = {}
        self._relabelled: set[str] = set()  # the names of training images
        self._in_sources: set[str] = set()
        self._seen: dict[str, set[object]] = {"rejected": set(), "labelled": set(), "held_out": set()}
        for split, row, original in self._candidates():
            self._resolve(split, row, original)
        for row in run.stored_rows("train", ["parents", "trace"]) if self._relabelled else ():
            if row["trace"] != UNTOUCHED and self._relabelled.intersection(row["parents"]):
                self.outdated.add(row["id"])
        self.outdated -= self.labels.keys() | self.rejected
        self._columns = run.object_columns() if self.labels else []

    def _candidates(self) -> Iterator[tuple[str, Row, Row | None]]:
        """Each row that the review may be about, with its split and the row that it started from."""
        run, review = self._run, self._review
        entries: list[Tagged | Correction] = [*review.tagged.values(), *review.corrections.values()]
        names = {each.source for each in entries if each.source}
        names |= {each["name"] for each in run.manifest.get("reviewed", ())}
        wanted = {"id": {each.id for each in entries}, "source_id": names}
        unannotated: dict[str, Row] = {}
        for split in ORIGINALS:
            for row in run.find_stored(split, **wanted):
                unannotated |= {row["source_id"]: row} if row["objects"] is None else {}
                self._in_sources |= {row["source_id"]} if split == SOURCES else set()
                yield split, row, None
        for split in (each for each in run.all_splits if each not in ORIGINALS):
            for row in run.find_stored(split, **wanted):
                yield split, row, unannotated.get(row["source_id"]) if split in LABELLED else None

    def _resolve(self, split: str, row: Row, original: Row | None) -> None:
        review, key, name = self._review, row["id"], row["source_id"]
        is_frame = shows_frame(row, original)
        is_real = is_frame or row["trace"] == UNTOUCHED
        shown = original if original and is_frame else row
        picture = digest(shown["image"]["bytes"])
        tags = [(key, digest(row["image"]["bytes"])), *[(name, picture)] * is_real]
        if original and is_model_labelled(row):  # a rejected frame takes all that was made of its boxes with it
            tags.append((name, digest(original["image"]["bytes"])))
        if review.rejects(*tags):
            self.rejected.add(key)
            self._seen["rejected"].add((name, picture) if is_real else key)
        correction = review.corrections.get(picture)
        if not (labels := correction.labels if correction else self._before.get(picture) if is_real else None):
            return
        is_held_out = split not in (*ORIGINALS, *LABELLED)
        if is_real and not is_held_out and labels.key() != Labels.of_row(shown, self._run.classes).key():
            self._relabelled.add(name)
        if not labels.classes.issubset(self._run.classes):
            self.unknown_class.add(key)
            return
        self.labels[key] = labels
        self.pictures |= {key: shown["image"]["bytes"]} if is_frame else {}
        if correction:
            self._seen["labelled"].add(picture)
            self._seen["held_out"] |= {picture} if is_held_out else set()
        if correction and is_real and not is_held_out and name not in self._in_sources:
            self.new_sources.setdefault(name, shown)

    def applied(self, row: Row) -> Row:
        """It keeps to the columns that it has."""
        if not (labels := self.labels.get(row["id"])):
            return row
        skeleton = (row.get("objects") or {}).get("skeleton") or labels.skeleton  # the data's own is the newer
        changes = replace(labels, skeleton=skeleton).as_row(self._run.classes, self._columns)
        if data := self.pictures.get(row["id"]):
            changes |= {"image": {"bytes": data, "path": None}, "trace": UNTOUCHED}
        return {name: changes.get(name, value) for name, value in row.items()}

    @property
    def left_out(self) -> set[str]:
        return self.rejected | self.outdated | self.unknown_class

    def fingerprint(self) -> str:
        return fingerprint(sorted(self.left_out), {key: asdict(each) for key, each in self.labels.items()})

    def counts(self) -> dict[str, int]:
        """Pictures that are `rejected` or `labelled` by a person, and how many of the latter are `held_out`."""
        return {name: len(pictures) for name, pictures in self._seen.items()}

    def notes(self) -> list[str]:
        """What a person should know about the labels that are in use."""
        counts = self.counts()
        held_out = f", {counts['held_out']:,} of them held out" if counts["held_out"] else ""
        notes = {
            f"Labels from the review are used for {plural(counts['labelled'], 'image')}{held_out}.": counts["labelled"],
            f"Left out {plural(len(self.outdated), 'output')} made from labels that were corrected since. "
            "Run the recipe again to rebuild them.": self.outdated,
            f"Left out {plural(len(self.unknown_class), 'row')} whose correction has a class that the run lacks. "
            "Correct or restore them in `augforge view`.": self.unknown_class,
        }
        return [text for text, count in notes.items() if count]
