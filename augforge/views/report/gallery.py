"""The report's pictures, within a budget that keeps the page under 10 MB."""

import base64
import heapq
import json
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from augforge.boxes import Boxes
from augforge.engine.run import StoredRun
from augforge.engine.table import SOURCES, boxes_of
from augforge.images import decode_small, encode, probe
from augforge.views.outlines import Outlines, outlines_of
from augforge.views.report.survey import ClassCounts

BUDGET_BYTES = 7_000_000
SIDE = 400
PAIRS, WORST = 4, 4
MAX_PROBED_PIXELS = 150_000_000  # of each branch, in the search for its lowest contrast
MAX_BOXES = 150
BOX_BYTES = 120


class Pictures:
    def __init__(self) -> None:
        self.left = BUDGET_BYTES

    def address(self, image: np.ndarray, side: int = SIDE) -> str | None:
        """A data URL, or None once the budget is spent."""
        scale = min(1, side / max(image.shape[:2]))
        size = max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))
        data = base64.b64encode(encode(cv2.resize(image, size, interpolation=cv2.INTER_AREA), False, 80))
        self.left -= len(data)
        return f"data:image/jpeg;base64,{data.decode()}" if self.left > 0 else None


class Gallery(Pictures):
    def __init__(self, run: StoredRun) -> None:
        super().__init__()
        self.run = run

    def of_branches(self, counts: Mapping[str, ClassCounts], values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        """For each branch with steps: some outputs drawn at random, and its worst, beside their sources."""
        steps = self.run.manifest["recipe"]["branches"]
        samples = {name: each.sample for name, each in counts.items() if steps[name]["steps"]}
        count = max(1, min(PAIRS, 40 // max(len(samples), 1)))
        worst = self._worst(samples, values, min(count, WORST))
        chosen = {name: {"typical": samples[name][:count], "worst": worst[name]} for name in samples}
        wanted = {key for groups in chosen.values() for keys in groups.values() for key in keys}
        outputs = {row["id"]: self._figure(row) for row in self.run.find("train", "id", wanted)}
        names = {figure["source"] for figure in outputs.values()}
        sources = {row["source_id"]: self._figure(row) for row in self.run.find(SOURCES, "source_id", names)}
        galleries: dict[str, dict[str, Any]] = {name: {"by_realism": bool(values)} for name in chosen}
        for name, groups in chosen.items():
            for kind, keys in groups.items():
                pairs = [(sources.get(outputs[key]["source"]), outputs[key]) for key in keys]
                galleries[name][kind] = [pair for pair in pairs if self._afford(pair)]
        return galleries

    def _worst(self, samples: dict[str, list[str]], values: Mapping[str, Any], count: int) -> dict[str, list[str]]:
        """The farthest from any real image, if a check has measured that; else a sample's lowest in contrast."""
        badness: dict[str, list[tuple[float, str]]] = {name: [] for name in samples}
        if values:
            for row in self.run.rows("train", ["id", "branch"]):
                if row["branch"] in badness and row["id"] in values:
                    badness[row["branch"]].append((values[row["id"]]["real_distance"], row["id"]))
        else:
            for row in self.run.find("train", "id", {key for keys in samples.values() for key in keys}):
                found = badness[row["branch"]]
                if len(found) < max(count, MAX_PROBED_PIXELS / (row["width"] * row["height"])):
                    found.append((-float(probe(row["image"]["bytes"]).thumbnail.std()), row["id"]))
        return {name: [key for _, key in heapq.nlargest(count, each)] for name, each in badness.items()}

    def _figure(self, row: dict[str, Any]) -> dict[str, Any]:
        boxes = (boxes_of(row["objects"]) or Boxes([], []))[:MAX_BOXES]
        objects = list(zip(boxes.xywh.round(1).tolist(), boxes.labels.tolist(), outlines_of(boxes), strict=True))
        steps = [
            each.get("transform", step["step"]) for step in json.loads(row["trace"]) for each in step["drawn"] or [{}]
        ]
        left, address = self.left, self.address(decode_small(row["image"]["bytes"], SIDE))
        self.left = left  # it is paid for each time that it is shown
        return {
            "address": address or "",
            "size": (row["width"], row["height"]),
            "boxes": [(box, label) for box, label, shapes in objects if not shapes.rings],
            "paths": [(path, label) for _, label, shapes in objects if (path := _path(shapes))],
            "points": [(round(x, 1), round(y, 1), at, seen) for *_, each in objects for at, x, y, seen in each.points],
            "label": row.get("label"),
            "source": row["source_id"],
            "steps": list(dict.fromkeys(map(str, steps))),
        }

    def _afford(self, pair: tuple[Any, Any]) -> bool:
        for each in filter(None, pair):
            self.left -= len(each["address"]) + sum(len(path) for path, _ in each["paths"])
            self.left -= BOX_BYTES * sum(len(each[kind]) for kind in ("boxes", "paths", "points"))
        return self.left > 0


def _path(shapes: Outlines) -> str:
    """As SVG."""
    lines = (*shapes.rings, *shapes.edges)
    return "".join("M" + " ".join(f"{value:g}" for value in line.round(1).ravel()) for line in lines)
