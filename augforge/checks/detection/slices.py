"""Scores by class, object size and look. They are exploratory: none has an interval."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from augforge.plugin import Matches, Record, decode, nanmean, seed_means

METRICS = ("mAP50", "mAP50-95")


def looks(records: Sequence[Record], among: np.ndarray) -> dict[str, np.ndarray]:
    """The darkest third of the chosen images, the third with least contrast, and the third with most tint."""
    measures = []
    for record in records:
        small = cv2.resize(decode(record.read()), (64, 64), interpolation=cv2.INTER_AREA)
        light, a, b = cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab).transpose(2, 0, 1)
        measures.append((light.mean(), light.std() / (light.mean() + 1), -np.hypot(a.mean(), b.mean())))
    table = np.array(measures)
    lowest = table <= np.quantile(table[among], 1 / 3, axis=0)
    return {name: lowest[:, index] & among for index, name in enumerate(("dark", "hazy", "colour_cast"))}


def sliced(matches: Mapping[str, list[Matches]], records: Sequence[Record], classes: list[str]) -> dict[str, Any]:
    def tables(chosen: np.ndarray, size: str = "all") -> dict[str, np.ndarray]:
        """Each arm's (seeds, metrics, classes)."""
        return {arm: np.array([each.scores(chosen, size) for each in seeds]) for arm, seeds in matches.items()}

    def means(scores: dict[str, np.ndarray], labels: slice = slice(None)) -> dict[str, Any]:
        return {
            metric: seed_means({arm: nanmean(table[:, index, labels]).tolist() for arm, table in scores.items()})
            for index, metric in enumerate(METRICS)
        }

    clean = np.array([not record.leaked for record in records], bool)
    overall = tables(clean)
    return {
        "overall": means(overall),
        "slices": {
            "exploratory": True,
            "class": {name: means(overall, slice(index, index + 1)) for index, name in enumerate(classes)},
            "size": {size: means(tables(clean, size)) for size in ("small", "medium", "large")},
            "look": {name: means(tables(chosen)) for name, chosen in looks(records, clean).items()},
        },
    }
