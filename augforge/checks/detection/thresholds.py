"""Each trained detector's confidence threshold, and its precision and recall there."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from augforge.plugin import Boxes, Matches, Record

WITHOUT_HITS = 0.25  # no threshold is better than another for a detector that finds nothing


def best_threshold(matches: Matches, class_count: int) -> float:
    """That of the best F1 over all classes, at IoU 0.5. A briefly trained model may never reach a fixed one."""
    ranked = [matches.ranked(label) for label in range(class_count)]
    scores, hits = (np.concatenate([each[column] for each in ranked]) for column in (0, 1))
    if not hits.any():
        return WITHOUT_HITS
    levels, level_of = np.unique(-scores, return_inverse=True)  # equal scores cannot be told apart
    found, boxes = (np.cumsum(np.bincount(level_of, each)) for each in (hits, None))
    best = int((found / (boxes + sum(each[2] for each in ranked))).argmax())
    # Midway to the first detection that is left out, so that rounding a score moves none across it.
    return float(-np.append(levels, 0)[best : best + 2].mean())


def at_thresholds(
    held_out: Sequence[Record], detections: Mapping[str, Sequence[list[Boxes]]], classes: Sequence[str]
) -> dict[str, Any]:
    """Each arm's threshold for each seed, and by class its precision and recall over all seeds. Leaks do not count."""
    clean = [not record.leaked for record in held_out]
    matches = {
        arm: [Matches(list(compress(held_out, clean)), list(compress(each, clean)), len(classes)) for each in seeds]
        for arm, seeds in detections.items()
    }
    thresholds = {arm: [best_threshold(each, len(classes)) for each in seeds] for arm, seeds in matches.items()}
    by_class = {
        arm: {name: _scores(seeds, thresholds[arm], label) for label, name in enumerate(classes)}
        for arm, seeds in matches.items()
    }
    return {"thresholds": thresholds, "precision_recall": by_class}


def _scores(seeds: Sequence[Matches], thresholds: Sequence[float], label: int) -> dict[str, float | None]:
    ranked = [each.ranked(label) for each in seeds]
    kept = np.concatenate([hits[scores >= at] for (scores, hits, _), at in zip(ranked, thresholds, strict=True)])
    objects = ranked[0][2]
    return {
        "precision": float(kept.mean()) if len(kept) else None,
        "recall": float(kept.sum() / (objects * len(seeds))) if objects else None,
        "objects": objects,
    }
