"""Choose the images, and copy them out."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from augforge.data.destination import writing_to
from augforge.data.export import export
from augforge.data.locate import is_run
from augforge.data.occupied import refuse_inside_source
from augforge.data.options import DataOptions
from augforge.data.problems import Problems
from augforge.data.records import Record, Source
from augforge.data.tree import fold, is_clutter
from augforge.devices import resolve_device
from augforge.engine.run import StoredRun
from augforge.errors import UserError, plural
from augforge.images import portable
from augforge.interfaces.registry import Registry
from augforge.picking.candidates import Candidates, from_data, from_run, with_size
from augforge.picking.coverage import most_representative
from augforge.pretrained.features import Features
from augforge.progress import say
from augforge.recipe.data_argument import data_options

LEAST_PRIORITY = 0.05  # a frame that the teacher is sure of may still show something new


def pick(
    data: str | Path,
    count: int,
    to: str | Path | None = None,
    *,
    footage: str | Path | None = None,
    every: float | None = None,
    format: str | None = None,
    overrides: Sequence[str] = (),
    device: str = "auto",
) -> list[str]:
    """The names of the `count` images most worth labelling, best first. With `to`, they are copied there.

    `data` is a folder of images, video, a dataset, a recipe or a run. With `footage`, the images come from that, and
    differ from those that `data` has labels for. `format` writes a run's model-made boxes with them.
    """
    if count < 1:
        raise UserError("the count must be at least 1.")
    run = StoredRun(data) if is_run(Path(data).expanduser()) else None
    if format and not run:
        raise UserError(f"--format writes a teacher's boxes, which only a run has. {data} is not one.")
    if run and (footage or every):
        raise UserError("a run's own frames are the candidates, so --footage and --every go with its data.")
    writer = Registry().find("writer", format).build() if format else None
    options, seed = data_options(str(data), overrides)
    folder = Path(to).expanduser() if to else None
    if folder:
        _refuse_used(folder, options, footage, run)
    outside = str(footage) if footage else None
    with tempfile.TemporaryDirectory() as scratch:
        found = from_run(run, Path(scratch)) if run else from_data(options, seed, outside, every)
        chosen = _choose(found, count, resolve_device(device))
        if folder and writer:
            splits = {"train": list(map(with_size, chosen))}
            export(Source(str(data), "", list(found.classes), splits, Problems()), writer, folder)
        elif folder:
            _copy(chosen, folder)
    return [record.id for record in chosen]


def _refuse_used(folder: Path, options: DataOptions, footage: str | Path | None, run: StoredRun | None) -> None:
    """Unlike an export, earlier picks are not replaced: someone may be labelling them."""
    if folder.is_file() or (folder.is_dir() and not all(is_clutter(each.name) for each in folder.iterdir())):
        raise UserError(f"{folder} is not an empty folder. Choose a new one for --to.")
    for path in (*options.local_paths(), *([Path(footage).expanduser().resolve()] if footage else ())):
        refuse_inside_source(folder, path / "dataset" if run else path)


def _choose(found: Candidates, count: int, device: str) -> list[Record]:
    distinct = list({record.digest: index for index, record in reversed(list(enumerate(found.records)))}.values())[::-1]
    records = [found.records[index] for index in distinct]
    if count > len(records):
        say(f"note: there are only {plural(len(records), 'image')} to pick from.")
    every = [*records, *found.labelled]
    features = Features("dinov2", device).of((record.read() for record in every), len(every), "the images")
    priority = np.array(found.priorities or [1.0] * len(found.records))[distinct].clip(min=LEAST_PRIORITY)
    order = most_representative(features[: len(records)], count, features[len(records) :], priority)
    return [records[index] for index in order]


def _copy(records: Sequence[Record], folder: Path) -> None:
    """Under their own names. Those that share one keep their folders too."""
    namesakes = Counter(fold(PurePosixPath(record.id).stem) for record in records)
    with writing_to(folder) as destination:
        for record in records:
            data, suffix = portable(record.read())
            path = PurePosixPath(record.id)
            name = str(path) if namesakes[fold(path.stem)] > 1 else path.name
            fits = path.suffix.lower().replace("jpeg", "jpg") == suffix
            destination.write(name if fits else name + suffix, data)
