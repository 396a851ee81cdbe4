"""What plugins are told about the size of their work, so that they can say how long it should take."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

RECORD_S, RECORD_S_A_MEGAPIXEL = 0.0005, 0.003


@dataclass(frozen=True)
class Workload:
    """Estimates are in seconds of one core of a recent server CPU. augforge scales them to the machine."""

    #: The training images, their mean size, and their objects by class.
    images: int
    megapixels: float
    objects: Sequence[int] = ()
    #: For a fit: the size of each of its `image_sets()`.
    image_sets: Mapping[str, int] = field(default_factory=dict)
    #: For a check: the rows of each branch, and of each held-out split.
    branches: Mapping[str, int] = field(default_factory=dict)
    held_out: Mapping[str, int] = field(default_factory=dict)
    cores: int = 1

    @property
    def objects_an_image(self) -> float:
        return sum(self.objects) / max(self.images, 1)

    @property
    def rows(self) -> int:
        return sum(self.branches.values()) + sum(self.held_out.values())

    @property
    def reading_seconds(self) -> float:
        """What `dataset_of` and `experiments_of` take to turn the run's rows into records."""
        return (self.rows + self.images) * (RECORD_S + self.megapixels * RECORD_S_A_MEGAPIXEL)

    def side_by_side(self, tasks: int, seconds: float) -> float:
        """How long that many tasks take, if each has one core for so many seconds."""
        return math.ceil(tasks / self.cores) * seconds
