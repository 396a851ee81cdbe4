"""Augmenters that learn from the training split."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from augforge.devices import resolve_device
from augforge.images import encode
from augforge.interfaces.augmenter import Augmenter
from augforge.interfaces.options import Options
from augforge.interfaces.outline import Outline
from augforge.interfaces.workload import Workload
from augforge.progress import progress, say
from augforge.sample import Sample
from augforge.storage import write_json

State = Mapping[str, np.ndarray]

LOSSES_FILE, TABLES_FILE = "losses.jsonl", "tables.json"


def text_array(value: Any) -> np.ndarray:
    """Names, or anything else that JSON holds, as an array for a fit's state."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def array_text(array: np.ndarray) -> Any:
    """The reverse of `text_array`."""
    return json.loads(array.tobytes())


@dataclass(frozen=True)
class ImageSet:
    """Images to learn from: any dataset or DATA:SPLIT, without its labels, or what an earlier `branch` makes.

    `limit` takes a seeded random sample. With `alpha`, a dataset's images are RGBA.
    """

    path: str = ""
    limit: int | None = None
    branch: str = ""
    alpha: bool = False


class ImageSetOption(Options):
    """An option that names an ImageSet. A bare string is a path."""

    path: str | None = None
    """Any dataset, or DATA:SPLIT. Its labels are not read."""
    branch: str | None = None
    """In place of a path, the outputs of an earlier branch."""
    limit: int = Field(default=2000, ge=1)
    """A seeded random sample of at most this many images."""

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _path_or_branch(self) -> Self:
        if bool(self.path) == bool(self.branch):
            raise ValueError("give a path or a branch")
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: Any) -> Any:
        return {"anyOf": [{"type": "string"}, handler(core)]}

    def image_set(self, alpha: bool = False) -> ImageSet:
        return ImageSet(self.path or "", self.limit, self.branch or "", alpha)


@dataclass(frozen=True)
class Training:
    """What `fit` is given. `samples` is the training split, decoded on demand, as are the `image_sets`.

    `inputs` yields, once, up to `inputs_wanted` samples as the branch's earlier steps make them.
    `scratch` is a folder for checkpoints: after a kill, the next fit finds it as it was left.
    """

    samples: Sequence[Sample]
    image_sets: Mapping[str, Sequence[Sample]]
    inputs: Iterable[Sample]
    seed: int
    scratch: Path
    _history: Path
    _device: str = "cpu"
    _title: str = "Training"
    #: How many of its `fit_processes` may be busy at once. The result must not depend on it.
    processes: int = 1
    _losses: dict[str, float] = field(default_factory=dict)

    @property
    def device(self) -> str:
        """The run's device, for an augmenter that needs torch only to fit, and so does not set `uses_device`."""
        return resolve_device(self._device)

    def steps(self, total: int, start: int = 0, unit: str = "steps") -> Iterator[int]:
        """Count from `start` to `total`, showing progress, the latest losses and the time left."""
        with progress(self._title, total - start, unit, self._losses) as advance:
            for step in range(start, total):
                yield step
                advance(1)

    def log(self, step: int, /, **losses: float) -> None:
        """Add a point to each of the report's loss curves."""
        losses = {name: float(value) for name, value in losses.items()}
        self._losses.update(losses)
        with (self._history / LOSSES_FILE).open("a", encoding="utf-8") as file:
            print(json.dumps([step, losses]), file=file)

    def note(self, text: str) -> None:
        """Tell the user something about the fit."""
        say(text)

    def table(self, title: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """Keep a table with the fit, for the report. Each row maps column names to text, numbers or None.

        One with the columns `precision` and `recall` is shown beside the detector's own. A title is kept once.
        """
        path = self._history / TABLES_FILE
        tables = json.loads(path.read_bytes()) if path.is_file() else {}
        write_json(path, tables | {title: [{str(name): _cell(row[name]) for name in row} for row in rows]})

    def show(self, step: int, picture: np.ndarray) -> None:
        """Keep an RGB uint8 picture, such as a grid of samples, for the report."""
        (self._history / f"{step:09}.jpg").write_bytes(encode(picture, lossless=False))


def _cell(value: Any) -> str | float | None:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return value if math.isfinite(value) else None  # JSON has no NaN
    return value if value is None or isinstance(value, int) else str(value)


class Trainable(Augmenter, ABC):
    """Mix into any kind of augmenter. A fit is cached by the plugin's code, `fit_options`, the data and the seed."""

    #: How many `training.inputs` it needs. If above 0, changing an earlier step triggers a refit.
    inputs_wanted: ClassVar[int] = 0
    #: Whether the fit holds its samples' names. If so, renaming a file triggers a refit.
    keeps_names: ClassVar[bool] = False
    #: What its fit does, for the plan and the progress line, such as "cutting out objects".
    fit_activity: ClassVar[str] = ""

    def needs_fit(self) -> bool:
        """False if these options leave nothing to learn. Then neither `fit` nor `load` is called."""
        return True

    def reads_labels(self) -> bool:
        """False if `fit` looks at pixels alone. Its samples then have no labels, and relabelling does not refit."""
        return True

    def fit_uses_device(self) -> bool:
        """Whether the fit should be given a GPU, if there is one."""
        return self.uses_device

    def fit_processes(self) -> int:
        """How many processes `fit` can keep busy, with `run_isolated`. `training.processes` is how many it gets."""
        return 1

    def fit_seconds(self, workload: Workload) -> float | None:
        """About how long `fit` takes on one core, for a run's plan. `preview` does not wait for a long one."""
        return None

    def prepare(self, outline: Outline) -> None:
        """Called before any fit starts. Raise OptionError if it cannot learn from this data."""

    def image_sets(self) -> Mapping[str, ImageSet]:
        """Other images to learn from, by name. Checks leave out held-out near-duplicates of them."""
        return {}

    def earlier_fit(self) -> str | None:
        """A fit's folder or Hub id to load in place of fitting, as the option `weights` gives it."""
        return None

    @abstractmethod
    def fit(self, training: Training) -> State:
        """Learn, and return all that was learnt as named arrays. They are stored as safetensors."""

    @abstractmethod
    def load(self, state: State) -> None:
        """Restore the state that `fit` returned. Each worker calls it on a fresh instance."""

    def fit_options(self) -> Any:
        """JSON of what the fit depends on. Leave out an option, and changing it does not retrain."""
        return self.options.model_dump(mode="json")
