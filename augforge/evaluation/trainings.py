"""Train detectors and run them, as tasks whose results are cached by content."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from augforge.batching import prefetch
from augforge.boxes import Boxes
from augforge.cache import cache_dir
from augforge.code_digest import module_digest, plugin_digest, version_of
from augforge.data.records import Record
from augforge.engine.calling import assign
from augforge.engine.validation import check_boxes
from augforge.errors import plural
from augforge.evaluation.detector import BATCH, Detector
from augforge.evaluation.merging import merge_detections
from augforge.evaluation.whole_frames import TiledFrame
from augforge.execution.cached import CacheEntry, fill_cache, missing_entries
from augforge.execution.executor import Executor
from augforge.images import decode
from augforge.progress import progress, say
from augforge.seeds import fingerprint

KIND = "yolo"  # of cache entry, whichever the detector
MAX_CORES_ON_GPU = 9  # one drives it, and the others load batches
DETECTIONS_FILE = "detections.npy"


def predict_checked(detector: Detector, images: Sequence[np.ndarray]) -> list[Boxes]:
    """Its predictions, most confident first. Raises ValueError for any that cannot be used."""
    return _checked(detector, list(detector.predict(images)), len(images))


def _checked(detector: Detector, found: list[Boxes], count: int) -> list[Boxes]:
    if len(found) != count:
        raise ValueError(f"predict must return one Boxes for each of the {count} images, not {len(found)}")
    for boxes in found:
        check_boxes(boxes, len(detector.classes))
        if not np.isfinite(boxes.column("scores")).all():
            raise ValueError("predict must give every box a finite score")
    return [boxes[np.argsort(-boxes.column("scores"), kind="stable")] for boxes in found]


def detector_identity(detector: Detector) -> list[Any]:
    """All about it that a training depends on."""
    own = [plugin_digest(type(detector)), [version_of(name) for name in detector.libraries], detector.fingerprint()]
    return [*own, *map(detector_identity, detector.detectors.values())]


@dataclass(frozen=True, eq=False)
class DetectorTraining:
    """One detector, trained on these images with this seed."""

    detector: Detector
    images: Sequence[Record]
    seed: int

    @cached_property
    def key(self) -> str:
        """Of content alone, so that another recipe on the same data finds it."""
        detector, data = self.detector, [record.labelled_image() for record in self.images]
        return fingerprint(detector_identity(detector), detector.classes, detector.device, self.seed, data)

    @property
    def folder(self) -> Path:
        """What `fit` saved."""
        return cache_dir(KIND) / self.key


def train_detectors(executor: Executor, trainings: Sequence[DetectorTraining], title: str) -> None:
    on_gpu = executor.device != "cpu"
    cores = max(1, min(MAX_CORES_ON_GPU, executor.cores // len(trainings))) if on_gpu else executor.training_cores
    shares = {
        detector: executor.gpu_share(detector.gpu_gigabytes()) for detector in {each.detector for each in trainings}
    }
    entries = [
        CacheEntry(each.key, partial(_fit, each, cores), KIND, cores, shares[each.detector], isolated=True)
        for each in trainings
    ]
    if missing := missing_entries(entries):
        cached = len({entry.key for entry in entries}) - len(missing)
        count = plural(len(missing), "training")
        say(f"{title}: {count} on {executor.device}; {cached} cached. Each is kept as it finishes.")
        fill_cache(executor, missing, f"{title}: training detectors")


def detect(executor: Executor, wanted: Sequence[tuple[DetectorTraining, Sequence[Record]]]) -> list[list[Boxes]]:
    """For each finished training and its images, each image's detections. A tiled frame's are merged from its tiles."""
    code = [module_digest(each.__module__) for each in (decode, merge_detections)]
    entries = [
        CacheEntry(
            fingerprint(training.key, code, [(record.digest, _windows(record)) for record in images]),
            partial(_detect, training.detector, executor.share(training.folder), images),
            KIND,
            gpu=1,
            isolated=True,
        )
        for training, images in wanted
    ]
    fill_cache(executor, entries, "Detecting objects")
    return [_read(entry.folder, len(images)) for entry, (_, images) in zip(entries, wanted, strict=True)]


def _on_device(detector: Detector, device: str) -> Detector:
    assign(detector, detector.classes, device)  # it is the worker's own copy
    return detector


def _fit(training: DetectorTraining, cores: int, folder: Path, device: str) -> None:
    detector = _on_device(training.detector, device)
    detector.cores = cores
    detector.fit(training.images, training.seed, folder)


def _windows(record: Record) -> list[list[int]]:
    return list(record.grid.tolist()) if isinstance(record, TiledFrame) else []


def _views(record: Record) -> list[np.ndarray]:
    image = decode(record.read())
    return [image[top:bottom, left:right] for left, top, right, bottom in _windows(record)] or [image]


def _detect(detector: Detector, trained: Path, records: Sequence[Record], folder: Path, device: str) -> None:
    (detector := _on_device(detector, device)).load(trained)
    ahead = 1 if any(map(_windows, records)) else BATCH  # one frame fills a batch
    views = chain.from_iterable(prefetch(_views, records, ahead * (device != "cpu")))
    count = sum(len(_windows(record)) or 1 for record in records)
    predicted = []
    with progress("Detecting objects", count) as advance:
        for boxes in detector.predict_all(map(np.ascontiguousarray, views)):
            predicted.append(boxes)
            advance(1)
    found = iter(_checked(detector, predicted, count))
    merged = (
        merge_detections(list(islice(found, len(each.grid))), each.grid)
        if isinstance(each, TiledFrame)
        else next(found)
        for each in records
    )
    rows = [
        np.column_stack([np.full(len(boxes), index), boxes.xyxy, boxes.column("scores"), boxes.labels])
        for index, boxes in enumerate(merged)
    ]
    np.save(folder / DETECTIONS_FILE, np.concatenate([np.empty((0, 7)), *rows]))


def _read(folder: Path, count: int) -> list[Boxes]:
    table = np.load(folder / DETECTIONS_FILE)
    parts = np.split(table, np.searchsorted(table[:, 0], np.arange(1, count)))[:count]
    return [Boxes(rows[:, 1:5], rows[:, 6], scores=rows[:, 5]) for rows in parts]
