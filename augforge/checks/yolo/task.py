"""One training of the detector, as a worker receives it."""

from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from augforge.cache import cache_dir
from augforge.checks.jobs import Tick
from augforge.data.records import Record
from augforge.errors import MissingExtra
from augforge.recipe.schema import version_of
from augforge.seeds import fingerprint

DEFAULT_MODEL = "mobilenet"
METHOD = 2  # raise it when a change to the training or the model outdates cached weights
DEFAULT_RATE = 2e-3
CPU_BUDGET = {"size": 192, "batch": 16, "steps": 1200}
GPU_BUDGET = {"size": 416, "batch": 16, "steps": 4000}


def budget_for(device: str, **chosen: int | None) -> dict[str, int]:
    return {key: chosen.get(key) or value for key, value in (CPU_BUDGET if device == "cpu" else GPU_BUDGET).items()}


def require_ultralytics() -> None:
    if not (find_spec("ultralytics") and find_spec("pycocotools")):
        raise MissingExtra("yolo")


@cache
def ultralytics_version() -> str:
    """Without importing it. Its makers publish it under two names."""
    names = "ultralytics-opencv-headless", "ultralytics"
    return next((found.version for name in names for found in metadata.distributions(name=name)), "")


def worker_environment() -> dict[str, str]:
    """Ultralytics with no analytics, no installs, no code from checkpoints, and none of the user's settings."""
    return {
        "YOLO_CONFIG_DIR": str(cache_dir("ultralytics")),
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
        "YOLO_VERBOSE": "false",
        "ULTRALYTICS_SAFE_LOAD": "true",
        "NO_ALBUMENTATIONS_UPDATE": "1",
    }


@dataclass(frozen=True)
class Schedule:
    """All that the arms share."""

    model: str
    model_digest: str
    class_count: int
    size: int
    batch: int
    steps: int
    lr: float
    online_augmentation: bool
    device: str


@dataclass
class Task:
    """Train on `records`, then detect in each of `targets`."""

    schedule: Schedule
    seed: int
    records: list[Record]
    targets: list[list[Record]] = field(default_factory=list)

    @cached_property
    def folder(self) -> Path:
        """Named by content alone, so that another recipe on the same data finds it."""
        shared = asdict(self.schedule) | {"model": self.schedule.model_digest, "device": self.schedule.device[:3]}
        versions = [version_of("torch"), version_of("timm"), ultralytics_version()]
        data = [record.labelled_picture() for record in self.records]
        return cache_dir("yolo") / fingerprint(METHOD, versions, shared, self.seed, data)

    def detections_file(self, records: list[Record]) -> Path:
        return self.folder / f"detections-{fingerprint([record.digest for record in records])}.npy"


def work(task: Task, tick: Tick) -> None:
    from augforge.checks.yolo.training import train_and_detect

    train_and_detect(task, tick)


def try_model(name: str) -> str | None:
    """Why the model cannot be built, if it cannot."""
    from augforge.checks.yolo.model import build_model

    try:
        head = type(build_model(name, 1).model[-1]).__name__
    except Exception as error:
        return str(error)
    return None if head.endswith("Detect") else f"its head is {head}, not a detector's."
