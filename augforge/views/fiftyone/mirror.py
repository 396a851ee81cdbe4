"""The FiftyOne dataset that mirrors a run, and its tags, which flow back into the run folder."""

import atexit
import shutil
import threading
from itertools import count
from typing import Any

import fiftyone as fo
from filelock import FileLock

from augforge.cache import cache_dir
from augforge.code_digest import module_digest
from augforge.engine import review
from augforge.engine.run import StoredRun
from augforge.progress import say
from augforge.seeds import fingerprint
from augforge.views.fiftyone import appearance, findings
from augforge.views.fiftyone.detections import add_detections
from augforge.views.fiftyone.samples import Importer, field_name

SAVE_EVERY_S = 1

_watched: dict[str, "Mirror"] = {}


def mirror_of(run: StoredRun) -> "Mirror":
    mirror = Mirror(run)
    mirror.refresh()
    if earlier := _watched.get(mirror.key):
        earlier.stopped.set()
    _watched[mirror.key] = mirror
    threading.Thread(target=mirror.watch, daemon=True).start()
    atexit.register(mirror.close)
    return mirror


class Mirror:
    def __init__(self, run: StoredRun) -> None:
        self.run, self.review = run, run.path.resolve() / review.FILE
        self.key = fingerprint(str(run.path.resolve()))
        self.folder = cache_dir("views") / self.key
        self.folder.mkdir(exist_ok=True)
        self.lock, self.stopped = FileLock(self.folder / "lock"), threading.Event()
        with self.lock:
            self.dataset = self._own_dataset()
        # The tags as they last stood in the file and in this very database, from which a change on either side shows.
        self.agreed = self.folder / f"agreed-{self.dataset._doc.id}.json"

    def _own_dataset(self) -> Any:
        """Ours is known by its mark, never by its name alone."""
        base = f"augforge-{field_name(self.run.path.resolve().name)[:40]}-{self.key[:6]}"
        name, numbers = base, count(1)
        while True:
            if not fo.dataset_exists(name):
                dataset = fo.Dataset(name, persistent=True)
                dataset.info["augforge"] = {"run": self.key}
                dataset.save()
                return dataset
            dataset = fo.load_dataset(name, reload=True)
            if dataset.info.get("augforge", {}).get("run") == self.key:
                return dataset
            name = f"{base}-{next(numbers)}"

    def refresh(self) -> None:
        stamps = {name: result.get("fingerprint") for name, result in self.run.checks.items()}
        wanted = fingerprint(module_digest(__name__), self.run.manifest["fingerprints"]["dataset"], stamps)
        with self.lock:
            self.sync()
            mark = self.dataset.info["augforge"]
            if mark.get("imported") == wanted and (self.folder / "media").is_dir():
                return
            self._mark(imported=None)
            self._clear(mark.get("evaluations", ()))
            self._fill()
            self._mark(imported=wanted)
            self.sync()

    def _mark(self, **values: object) -> None:
        self.dataset.info["augforge"] = self.dataset.info["augforge"] | values
        self.dataset.save()

    def _clear(self, evaluations: list[str]) -> None:
        """What the user added to the dataset itself, such as saved views, stays."""
        dataset = self.dataset
        for name in dataset.list_saved_views():
            if dataset.get_saved_view_info(name)["description"] == findings.OURS:
                dataset.delete_saved_view(name)
        for key in filter(dataset.has_evaluation, evaluations):
            dataset.delete_evaluation(key)
        if dataset.has_brain_run(findings.EMBEDDINGS):
            dataset.delete_brain_run(findings.EMBEDDINGS)
        dataset.clear()
        dataset.delete_sample_fields(list(filter(dataset.has_field, dataset.info["augforge"].get("fields", ()))))
        self.agreed.unlink(missing_ok=True)
        shutil.rmtree(self.folder / "media", ignore_errors=True)

    def _fill(self) -> None:
        dataset, run = self.dataset, self.run
        (self.folder / "media").mkdir()
        theirs = set(dataset.get_field_schema())
        try:
            importer = Importer(dataset, run, self.folder / "media")
            importer.add_rows()
            dataset.create_index("row_id")
            evaluations = add_detections(dataset, run)
            findings.add_doubts(dataset, run, importer.contradicted(), evaluations)
            findings.add_embeddings(dataset, run)
            findings.save_views(dataset, run, evaluations)
            appearance.configure_app(dataset, run)
        finally:
            made = sorted(set(dataset.get_field_schema()) - theirs)
            self._mark(fields=made, evaluations=[key for key in dataset.list_evaluations() if f"{key}_tp" in made])

    def sync(self) -> None:
        """Carry each side's changes to the other. Tags of pictures that a rebuild removed stay in the file."""
        with self.lock:
            if not self.dataset.info["augforge"].get("imported") or not self.review.parent.is_dir():
                return
            tagged = self.dataset.match({"tags.0": {"$exists": True}}).values(["row_id", "digest", "tags"])
            shown = {(key, digest): tags for key, digest, tags in zip(*tagged, strict=True) if key}
            agreed, saved = review.read_tags(self.agreed), review.read_tags(self.review)
            differing = [
                key for key in shown | agreed | saved if not shown.get(key) == agreed.get(key) == saved.get(key)
            ]
            rows = self.dataset.select_by("row_id", [key for key, _ in differing]).values(["id", "row_id", "digest"])
            # A sample that is gone has not been untagged.
            present = {(key, digest): sample for sample, key, digest in zip(*rows, strict=True)}
            if not (differing := [key for key in differing if key in present]):
                return
            merged = {key: (saved if shown.get(key) == agreed.get(key) else shown).get(key, []) for key in differing}
            if any(tags != saved.get(key, []) for key, tags in merged.items()):
                review.write_tags(self.review, saved | merged)
            if lacking := {present[key]: tags for key, tags in merged.items() if tags != shown.get(key, [])}:
                self.dataset.set_values("tags", lacking, key_field="id")
            review.write_tags(self.agreed, agreed | merged)

    def watch(self) -> None:
        while not self.stopped.wait(SAVE_EVERY_S):
            try:
                self.sync()
            except Exception as error:
                if not (self.stopped.is_set() or self.dataset.deleted):
                    say(f"warning: tags are no longer being saved in {self.review}: {error}")
                return

    def close(self) -> None:
        if not (self.stopped.is_set() or self.dataset.deleted):
            self.stopped.set()
            self.sync()
