"""The cut-outs that can be pasted, and how they are stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from augforge.plugin import array_text, text_array
from augforge_paste.shapes import Shapes

BACKGROUND = -1  # the label of a background patch, which is pasted without a box
LIGHT_MAP_SIDE = 8  # cells
TILE, COLUMNS, ROWS = 96, 12, 4


@dataclass(frozen=True)
class Cutout:
    """An object or a background patch, with its mask as alpha.

    `surround` is a coarse colour map of what was around it. `size` is its side as a share of its frame's, if it
    had one. `score` is its box's confidence, and NaN unless a model drew that box. `shapes` lead to its
    own pixels.
    """

    rgba: np.ndarray
    surround: np.ndarray
    label: int
    size: float
    source: str
    score: float = np.nan
    shapes: Shapes | None = None


def light_map(image: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
    """A coarse, smooth map of an image's colour, filled in from the pixels that are `known`."""

    def coarse(picture: np.ndarray) -> np.ndarray:
        return np.asarray(
            cv2.resize(picture, (LIGHT_MAP_SIDE, LIGHT_MAP_SIDE), interpolation=cv2.INTER_AREA), np.float32
        )

    if known is None:
        return np.asarray(cv2.GaussianBlur(coarse(image), (0, 0), 1.2))
    weight = known.astype(np.float32) + 1e-4
    total, weight = (cv2.GaussianBlur(coarse(each), (0, 0), 1.2) for each in (image * weight[..., None], weight))
    return np.asarray(total / weight[..., None])


def pack(cutouts: Sequence[Cutout]) -> dict[str, np.ndarray]:
    scores = np.array([cutout.score for cutout in cutouts])
    shapes = [cutout.shapes and cutout.shapes.to_json() for cutout in cutouts]
    return {
        **({} if np.isnan(scores).all() else {"scores": scores}),
        **({"annotations": text_array(shapes)} if any(shapes) else {}),
        "pixels": np.concatenate([cutout.rgba.ravel() for cutout in cutouts]),
        "shapes": np.array([cutout.rgba.shape for cutout in cutouts]),
        "surrounds": np.stack([cutout.surround for cutout in cutouts]),
        "labels": np.array([cutout.label for cutout in cutouts]),
        "sizes": np.array([cutout.size for cutout in cutouts]),
        "sources": text_array([cutout.source for cutout in cutouts]),
    }


def unpack(state: Mapping[str, np.ndarray]) -> list[Cutout]:
    parts = np.split(state["pixels"], state["shapes"].prod(axis=1).cumsum()[:-1])
    images = [part.reshape(shape) for part, shape in zip(parts, state["shapes"], strict=True)]
    labels, sizes, sources = state["labels"].tolist(), state["sizes"].tolist(), array_text(state["sources"])
    scores = state.get("scores", np.full(len(labels), np.nan)).tolist()
    stored = array_text(state["annotations"]) if "annotations" in state else [None] * len(labels)
    shapes = [each and Shapes.from_json(each) for each in stored]
    return list(map(Cutout, images, state["surrounds"], labels, sizes, sources, scores, shapes, strict=True))


def contact_sheet(cutouts: Sequence[Cutout]) -> np.ndarray:
    """Some objects of each class, on a chequerboard."""
    by_class = [[each for each in cutouts if each.label == label] for label in sorted({each.label for each in cutouts})]
    ranks = sorted((rank, kind) for kind, each in enumerate(by_class) for rank in range(len(each)))[: COLUMNS * ROWS]
    rows = -(-len(ranks) // COLUMNS)
    squares = np.indices((rows * TILE, COLUMNS * TILE)) // 8
    board = np.repeat((104 + 24 * (squares.sum(axis=0) % 2))[..., None], 3, 2).astype(np.uint8)
    for index, (rank, kind) in enumerate(sorted(ranks, key=lambda each: each[1])):
        rgba = by_class[kind][rank].rgba
        height, width = (max(1, side * TILE // max(rgba.shape[:2])) for side in rgba.shape[:2])
        small = cv2.resize(rgba, (width, height), interpolation=cv2.INTER_AREA)
        top, left = (TILE * each for each in divmod(index, COLUMNS))
        place, alpha = board[top : top + height, left : left + width], small[..., 3:] / 255
        place[:] = alpha * small[..., :3] + (1 - alpha) * place
    return board
