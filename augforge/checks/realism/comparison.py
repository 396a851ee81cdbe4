"""Each branch against real pictures, at one sample size."""

from collections import defaultdict
from typing import Any

import numpy as np

from augforge.plugin import (
    Crop,
    Features,
    derive_seed,
    frechet_distance,
    kernel_distance,
    nearest_distance,
    precision_recall,
    read_crops,
)

CLOSE_QUANTILE = 0.05


class Comparison:
    def __init__(self, networks: list[Features], what: str, limit: int, side: int | None) -> None:
        self.inception, self.quick, *self.dinov2 = networks
        self.what, self.limit, self.side = what, limit, side

    def of(
        self, branches: dict[str, list[Crop]], real: list[Crop], unseen: list[Crop], training: list[Crop]
    ) -> dict[str, Any] | None:
        """Every row has the same n, since these distances grow as the sample shrinks."""
        branches = {name: crops for name, crops in branches.items() if len(crops) >= 2}
        if not branches or len(real) < 2:
            return None
        reference, other = _halves(real)
        n = min(self.limit, len(reference), len(other) or self.limit, *map(len, branches.values()))
        reference = _sample(reference, n)
        trained = self._features(self.quick, training, "training")
        usual = (
            nearest_distance(self._features(self.quick, _sample(unseen, self.limit), "held-out"), trained)
            if unseen
            else None
        )
        rows = {}
        for name, crops in branches.items():
            rows[name] = self._row(chosen := _sample(crops, n), reference, name)
            if usual is not None:
                distance = nearest_distance(self._features(self.quick, chosen, name), trained)
                rows[name]["training_distance"] = float(np.median(distance) / max(np.median(usual), 1e-9))
                rows[name]["near_training"] = float((distance < np.quantile(usual, CLOSE_QUANTILE)).mean())
        floor = self._row(_sample(other, n), reference, "real") if other else None
        return {"n": [n, n], "floor": floor, "branches": rows}

    def _features(self, network: Features, crops: list[Crop], name: str) -> np.ndarray:
        return network.of(read_crops(crops, self.side), len(crops), f"{name} {self.what} ({network.name})")

    def _row(self, crops: list[Crop], reference: list[Crop], name: str) -> dict[str, float]:
        def both(network: Features) -> tuple[np.ndarray, np.ndarray]:
            return self._features(network, crops, name), self._features(network, reference, "reference")

        made, real = both(self.inception)
        row = {"fid": frechet_distance(made, real), "kid": kernel_distance(made, real)}
        row["precision"], row["recall"] = precision_recall(made, real)
        return row | ({"fd_dinov2": frechet_distance(*both(self.dinov2[0]))} if self.dinov2 else {})


def _sample(crops: list[Crop], n: int) -> list[Crop]:
    """Chosen by content, and left in their order so that each image is decoded once."""
    ranks = sorted(range(len(crops)), key=lambda index: derive_seed(crops[index].key))
    return [crops[index] for index in sorted(ranks[:n])]


def _halves(real: list[Crop]) -> tuple[list[Crop], list[Crop]]:
    """Two real sets with no group in common, or one if there are too few."""
    groups = defaultdict(list)
    for crop in real:
        groups[crop.record.group].append(crop)
    halves: tuple[list[Crop], list[Crop]] = [], []
    for group in sorted(groups, key=derive_seed):
        min(halves, key=len).extend(groups[group])
    return halves if min(map(len, halves)) >= 2 else (real, [])
