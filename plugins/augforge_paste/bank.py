"""The pieces that can be pasted, and how they are stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from augforge.plugin import array_text, text_array

BACKGROUND = -1  # the label of a patch
FIELD = 8  # cells across a map of light
TILE, ACROSS, ROWS = 96, 12, 4


@dataclass(frozen=True)
class Piece:
    """`surround` maps the colour of what was around it. `size` is its side as a share of its frame's, if it had one."""

    rgba: np.ndarray
    surround: np.ndarray
    label: int
    size: float
    source: str


def light_map(image: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
    """A coarse, smooth map of an image's colour, filled in from the pixels that are `known`."""

    def coarse(picture: np.ndarray) -> np.ndarray:
        return np.asarray(cv2.resize(picture, (FIELD, FIELD), interpolation=cv2.INTER_AREA), np.float32)

    if known is None:
        return np.asarray(cv2.GaussianBlur(coarse(image), (0, 0), 1.2))
    weight = known.astype(np.float32) + 1e-4
    total, weight = (cv2.GaussianBlur(coarse(each), (0, 0), 1.2) for each in (image * weight[..., None], weight))
    return np.asarray(total / weight[..., None])


def packed(pieces: Sequence[Piece]) -> dict[str, np.ndarray]:
    return {
        "pixels": np.concatenate([piece.rgba.ravel() for piece in pieces]),
        "shapes": np.array([piece.rgba.shape for piece in pieces]),
        "surrounds": np.stack([piece.surround for piece in pieces]),
        "labels": np.array([piece.label for piece in pieces]),
        "sizes": np.array([piece.size for piece in pieces]),
        "sources": text_array([piece.source for piece in pieces]),
    }


def unpacked(state: Mapping[str, np.ndarray]) -> list[Piece]:
    parts = np.split(state["pixels"], state["shapes"].prod(axis=1).cumsum()[:-1])
    images = [part.reshape(shape) for part, shape in zip(parts, state["shapes"], strict=True)]
    labels, sizes, sources = state["labels"].tolist(), state["sizes"].tolist(), array_text(state["sources"])
    return list(map(Piece, images, state["surrounds"], labels, sizes, sources))


def sheet(pieces: Sequence[Piece]) -> np.ndarray:
    """Some objects of each class, on a chequerboard."""
    by_class = [[each for each in pieces if each.label == label] for label in sorted({each.label for each in pieces})]
    turns = sorted((turn, kind) for kind, each in enumerate(by_class) for turn in range(len(each)))[: ACROSS * ROWS]
    rows = -(-len(turns) // ACROSS)
    squares = np.indices((rows * TILE, ACROSS * TILE)) // 8
    board = np.repeat((104 + 24 * (squares.sum(axis=0) % 2))[..., None], 3, 2).astype(np.uint8)
    for index, (turn, kind) in enumerate(sorted(turns, key=lambda each: each[1])):
        rgba = by_class[kind][turn].rgba
        height, width = (max(1, side * TILE // max(rgba.shape[:2])) for side in rgba.shape[:2])
        small = cv2.resize(rgba, (width, height), interpolation=cv2.INTER_AREA)
        top, left = (TILE * each for each in divmod(index, ACROSS))
        place, alpha = board[top : top + height, left : left + width], small[..., 3:] / 255
        place[:] = alpha * small[..., :3] + (1 - alpha) * place
    return board
