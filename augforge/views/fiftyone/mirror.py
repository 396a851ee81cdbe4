"""The FiftyOne dataset that mirrors a run, and whose tags and corrections flow back into the run folder."""

import atexit
import shutil
import threading
from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

import fiftyone as fo
from filelock import FileLock

from augforge.cache import cache_dir, file_digest
from augforge.code_digest import module_digest
from augforge.engine import review
from augforge.engine.run import StoredRun
from augforge.progress import say
from augforge.seeds import fingerprint
from augforge.views.fiftyone import appearance, findings
from augforge.views.fiftyone.detections import add_detections
from augforge.views.fiftyone.doubts import add_doubts
from augforge.views.fiftyone.entries import SampleEntries
from augforge.views.fiftyone.flat import field_name
from augforge.views.fiftyone.samples import LASTING, Importer
from augforge.views.fiftyone.sync import Sync

SAVE_EVERY_S = 1

_watched: dict[str, Mirror] = {}


def mirror_of(run: StoredRun) -> Mirror:
    mirror = Mirror(run)
    mirror.refresh()
    if earlier := _watched.get(mirror.key):
        earlier.stopped.set()
    _watched[mirror.key] = mirror
    threading.Thread(target=mirror.watch, daemon=True).start()
    atexit.register(mirror.close)
    return mirror


def mirror_showing(dataset: Any) -> Mirror | None:
    """The App can open other datasets too, and a clone has our mark."""
    return next(
        (each for each in _watched.values() if dataset is not None and each.dataset._doc.id == dataset._doc.id), None
    )


class Mirror:
    def __init__(self, run: StoredRun) -> None:
        self.run = run
        self.key = fingerprint(str(run.path.resolve()))
        self.folder = cache_dir("views") / self.key
        self.folder.mkdir(exist_ok=True)
        self.lock, self.stopped = FileLock(self.folder / "lock"), threading.Event()
        with self.lock:
            self.dataset = self._own_dataset()
        self._sync = Sync(self.dataset, run, self.folder / f"samples-{self.dataset._doc.id}.json")
        self._failure = ""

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
        manifest = self.run.manifest
        built = [manifest["fingerprints"]["dataset"], manifest.get("review_files"), manifest.get("reviewed")]
        wanted = fingerprint(module_digest(__name__), built, stamps)
        with self.lock:
            self.sync()
            mark = self.dataset.info["augforge"]
            if mark.get("imported") == [wanted, *self._contents()] and (self.folder / "media").is_dir():
                return
            self._mark(imported=None)
            self._clear(mark.get("evaluations", ()))
            self._fill()
            self._mark(imported=[wanted, *self._contents()])

    def _contents(self) -> list[object]:
        """It changes when a sample or a field of ours is deleted. Such a sample comes back among the rejected."""
        listed = file_digest(self._sync.listed) if self._sync.listed.is_file() else None
        return [listed, list(filter(self.dataset.has_field, LASTING))]

    def _mark(self, **values: object) -> None:
        self.dataset.info["augforge"] = self.dataset.info["augforge"] | values
        self.dataset.save()

    def _clear(self, evaluations: list[str]) -> None:
        """What the user added, such as saved views and fields, stays."""
        dataset = self.dataset
        for name in dataset.list_saved_views():
            if (dataset.get_saved_view_info(name)["description"] or "").startswith(findings.OURS):
                dataset.delete_saved_view(name)
        for key in filter(dataset.has_evaluation, evaluations):
            dataset.delete_evaluation(key)
        if dataset.has_brain_run(findings.EMBEDDINGS):
            dataset.delete_brain_run(findings.EMBEDDINGS)
        ours = set(dataset.info["augforge"].get("fields", ())) - set(LASTING)
        dataset.delete_sample_fields(list(filter(dataset.has_field, ours)))
        self._sync.listed.unlink(missing_ok=True)
        shutil.rmtree(self.folder / "media", ignore_errors=True)

    def _fill(self) -> None:
        dataset, run = self.dataset, self.run
        (self.folder / "media").mkdir()
        theirs = set(dataset.get_field_schema())
        try:
            Importer(dataset, run, self.folder / "media").add_rows()
            for name in ("row_id", "digest"):
                dataset.create_index(name)
            self._sync.list_samples()
            self._sync.forget()
            self._sync()  # the detections are evaluated against the corrected labels
            evaluations = add_detections(dataset, run)
            add_doubts(dataset, run, evaluations)
            findings.add_embeddings(dataset, run)
            findings.save_views(dataset, run, evaluations)
            appearance.configure_app(dataset, run)
        finally:
            made = sorted(set(dataset.get_field_schema()) - theirs)
            self._mark(fields=made, evaluations=[key for key in dataset.list_evaluations() if f"{key}_tp" in made])

    def sync(self, act: Callable[[SampleEntries], None] | None = None, on: Iterable[object] = ()) -> None:
        """Save the database's changes in the run, `act` on the samples with these ids, and show the review."""
        with self.lock:
            if self._sync.folder.is_dir():
                self._sync(act, on)

    def try_to_sync(self) -> None:
        """The database keeps an edit that could not be saved, so a later try loses nothing."""
        try:
            self.sync()
            self._failure = ""
        except Exception as error:
            if str(error) != self._failure and not (self.stopped.is_set() or self.dataset.deleted):
                say(f"warning: the review is not being saved in {self.run.path / review.FILE}: {error}")
            self._failure = str(error)

    def watch(self) -> None:
        while not (self.stopped.wait(SAVE_EVERY_S) or self.dataset.deleted):
            self.try_to_sync()

    def close(self) -> None:
        if not (self.stopped.is_set() or self.dataset.deleted):
            self.stopped.set()
            with self.lock:
                self._sync.forget()
                self.sync()
