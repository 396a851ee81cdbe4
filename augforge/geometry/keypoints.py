"""Keypoints: rows of x, y and COCO's visibility flag, and the skeleton that names them."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from augforge.errors import UserError

UNLABELLED, OCCLUDED, VISIBLE = 0, 1, 2
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}


class UnknownFlipPairs(UserError):
    """A fault of the recipe and not of one image, so `on_error: skip` does not pass over it."""


@dataclass(frozen=True, slots=True)
class Skeleton:
    """A dataset's keypoints. `flip_idx` gives each one's mirror image, and is None where that is not known."""

    names: tuple[str, ...]
    flip_idx: tuple[int, ...] | None = None
    edges: tuple[tuple[int, int], ...] = ()  # the pairs to join in a drawing, counted from 0

    def __post_init__(self) -> None:
        pairs, places = self.flip_idx, list(range(len(self.names)))
        if pairs is not None and (sorted(pairs) != places or [pairs[each] for each in pairs] != places):
            raise ValueError(
                f"`flip_idx` must give each of the {len(places)} keypoints its mirror image, counting from 0, as "
                f"[0, 2, 1] does for a nose and two eyes. It is {list(pairs)}."
            )

    def mirror_pairs(self) -> tuple[int, ...]:
        if self.flip_idx is None:
            raise UnknownFlipPairs(
                "a mirror must swap left and right keypoints, and the data does not say which they are. Remove the "
                "flip, or give each keypoint's mirror image under `data:`. "
                f"`flip_idx: {list(range(len(self.names)))}` says that none of these swap: {', '.join(self.names)}."
            )
        return self.flip_idx

    @classmethod
    def numbered(cls, count: int) -> Self:
        return cls(tuple(map(str, range(count))))

    def to_json(self) -> str:
        return json.dumps({"names": self.names, "flip_idx": self.flip_idx, "edges": self.edges})

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        pairs = fields["flip_idx"] and tuple(fields["flip_idx"])
        return cls(tuple(fields["names"]), pairs, tuple(map(tuple, fields["edges"])))


def flip_idx_by_names(names: Sequence[str]) -> tuple[int, ...] | None:
    """Pairs such as `left_eye` and `right_eye`. Names that never mention a side do not show that there is none."""
    words = [tuple(map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z\d]+|\d+", name))) for name in names]
    mirrored = [tuple(_OTHER_SIDE.get(word, word) for word in name) for name in words]
    if len(set(words)) < len(words) or set(mirrored) != set(words) or (mirrored == words and len(words) > 1):
        return None
    return tuple(map(words.index, mirrored))


def swapped(keypoints: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """In a mirror, a left eye is a right eye."""
    return keypoints[:, skeleton.mirror_pairs()]


def placed(keypoints: np.ndarray, points: np.ndarray, width: float, height: float) -> np.ndarray:
    """(N, K, 3) keypoints at new (N, K, 2) points. One that is not in the image is no longer labelled."""
    stays = (keypoints[..., 2:] > UNLABELLED) & ((points >= 0) & (points <= (width, height))).all(-1, keepdims=True)
    # Multiplying by 0 keeps the NaN of an object that has no keypoints.
    return np.where(stays, np.concatenate([points, keypoints[..., 2:]], axis=-1), 0 * keypoints[..., 2:])
