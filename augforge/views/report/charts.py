"""Scales and rows for the report's plots, which the templates draw with CSS and SVG."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from augforge.images import decode
from augforge.interfaces.training import LOSSES_FILE
from augforge.views.report.gallery import Pictures

CURVE_POINTS = 200
MAX_CURVES, MAX_PICTURES = 8, 6


@dataclass(frozen=True)
class Scale:
    """An axis with round ticks that holds all the values."""

    ticks: list[float]

    @classmethod
    def of(cls, values: Iterable[float | None]) -> Scale:
        known = [value for value in values if value is not None] or [0.0]
        span = max(max(known) - min(known), 0.02)
        unit = 10 ** math.floor(math.log10(span / 3))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= span / 3)
        first, last = math.floor(min(known) / step), math.ceil(max(known) / step)
        return cls([round(step * index, 10) for index in range(first, max(last, first + 1) + 1)])

    def at(self, value: float) -> float:
        """Per cent of the way along."""
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


def verdict_charts(result: Mapping[str, Any]) -> dict[str, Any]:
    arms, headline = result["arms"], result["arm"]
    seeds = {"baseline": result["seeds"]["baseline"]} | {name: arm["seeds"]["augmented"] for name, arm in arms.items()}
    reach = max(abs(each) for arm in arms.values() for each in arm["interval"] or [arm["difference"]])
    slices = {
        kind: [
            (name, scores["baseline"], scores[headline])
            for name, each in parts.items()
            if (scores := each.get(result["metric"], each))["baseline"] is not None
        ]
        for kind, parts in result.get("slices", {}).items()
        if kind != "exploratory"
    }
    return {
        "gain_scale": Scale.of([-max(reach, 0.01), max(reach, 0.01)]),
        "seed_rows": seeds,
        "seed_scale": Scale.of(score for scores in seeds.values() for score in scores),
        "slice_rows": slices,
        "slice_scale": Scale.of(score for rows in slices.values() for row in rows for score in row[1:]),
    }


def fit_charts(history: Path, gallery: Pictures) -> dict[str, Any]:
    """A trainable step's loss curves, and some of its pictures from first to last."""
    series: dict[str, dict[int, float]] = defaultdict(dict)
    for line in (history / LOSSES_FILE).read_bytes().splitlines() if (history / LOSSES_FILE).is_file() else ():
        try:
            step, losses = json.loads(line)
        except ValueError:  # a full disk tore it, and the fit went on later
            continue
        for name, value in losses.items():
            if math.isfinite(value):
                series[name][step] = value  # a resumed fit repeats some steps
    files = sorted(history.glob("*.jpg"))
    chosen = [
        files[index] for index in np.unique(np.linspace(0, len(files) - 1, MAX_PICTURES).round().astype(int)) if files
    ]
    return {
        "curves": {name: _curve(points) for name, points in list(series.items())[:MAX_CURVES]},
        "pictures": {int(file.stem): gallery.address(decode(file.read_bytes()), 640) for file in chosen},
    }


def _curve(points: dict[int, float]) -> dict[str, Any]:
    table = np.array(sorted(points.items()))
    means = np.array([part.mean(axis=0) for part in np.array_split(table, min(len(table), CURVE_POINTS))])
    low, high = means.min(axis=0), means.max(axis=0)
    places = 100 * (means - low) / np.maximum(high - low, 1e-12)
    line = " ".join(f"{x:.1f},{100 - y:.1f}" for x, y in places)
    return {"line": line, "steps": (min(points), max(points)), "low": float(low[1]), "high": float(high[1])}
