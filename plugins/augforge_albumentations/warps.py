"""Neighbouring moves as one warp, which is faster, and sharper since it resamples once."""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

from augforge_albumentations.moves import Fill, Move, Size

# Shrinking by more than this and enlarging again is a way to ask for less detail, so it is not undone.
MIN_DETAIL_KEPT = 0.75


def can_follow(moves: Sequence[Move], move: Move) -> bool:
    """Whether one warp can stand for these moves and the next."""
    earlier = next((each.interpolation for each in moves if each.interpolation is not None), None)
    if earlier is None:
        return True
    if move.interpolation not in (None, earlier):
        return False
    chain = [*moves, move]
    *between, last = (_stretch(_product(chain[: end + 1])) for end in range(len(chain)))
    return bool((np.min(between, axis=0) >= MIN_DETAIL_KEPT * np.minimum(last, 1)).all())


def moved(image: np.ndarray, moves: Sequence[Move]) -> np.ndarray:
    resampling = [move for move in moves if move.interpolation is not None]
    if len(resampling) < 2 and not any(move.warps for move in resampling):  # flips, crops and a resize beat a warp
        return reduce(lambda image, move: np.ascontiguousarray(move.apply(image)), moves, image)
    filling = [index for index, move in enumerate(moves) if move.fill is not None]
    first = filling[0] if filling else len(moves)
    matrix, size = _product(moves), moves[-1].after
    image, (left, top), bounded = _visible_part(image, moves[:first])
    if left or top:
        matrix = matrix @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
    fill = moves[filling.pop(0)].fill if filling and bounded else None
    settings = resampling[0].interpolation or 0, cv2.BORDER_CONSTANT if fill else cv2.BORDER_REPLICATE, fill or (0,)
    if matrix[2].tolist() == [0, 0, 1]:
        image = cv2.warpAffine(image, matrix[:2], size, None, *settings)
    else:
        image = cv2.warpPerspective(image, matrix, size, None, *settings)
    for index in filling:
        _fill_outside(image, moves[index].before, _product(moves[index:]), moves[index].fill or ())
    return image


def _visible_part(image: np.ndarray, moves: Sequence[Move]) -> tuple[np.ndarray, Size, bool]:
    """What these flips, crops and resizes leave of the image, its top left corner, and whether its border is theirs.

    An enlarged image's is not: a warp would blend its outer pixels with the fill, which a resize does not.
    """
    if all(each.interpolation is None and sorted(each.before) == sorted(each.after) for each in moves):
        return image, (0, 0), True
    matrix = _product(moves)
    width, height = moves[-1].after
    corners = np.linalg.solve(matrix, np.array([[-0.5, width - 0.5], [-0.5, height - 0.5], [1, 1]]))[:2] + 0.5
    window = np.concatenate([corners.min(axis=1), corners.max(axis=1)])
    if np.abs(window - window.round()).max() > 1e-6:
        return image, (0, 0), False
    left, top, right, bottom = window.round().astype(int).tolist()
    return image[top:bottom, left:right], (left, top), bool(_stretch(matrix).max() <= 1)


def _fill_outside(image: np.ndarray, frame: Size, matrix: np.ndarray, fill: Fill) -> None:
    """What one move pushed out of its frame is gone, with its boxes, even if the next looks beyond that frame."""
    height, width = image.shape[:2]
    x, y, depth = np.linalg.inv(matrix)
    # Each side of the frame is a line in the output, with a * column + b * row + c >= 0 on its inner side.
    sides = np.array([x + depth / 2, y + depth / 2, (frame[0] - 0.5) * depth - x, (frame[1] - 0.5) * depth - y])
    sides *= np.sign(depth @ (width / 2, height / 2, 1))
    a, rest = sides[:, :1], sides[:, 1:2] * np.arange(height) + sides[:, 2:]
    crossings = -rest / np.where(a == 0, 1e-12, a)
    starts = np.ceil(np.where(a >= 0, crossings, 0).max(axis=0)).clip(0, width).astype(np.int16)
    ends = np.ceil(np.where(a < 0, crossings, width).min(axis=0)).clip(0, width).astype(np.int16)
    if starts.any() or (ends < width).any():
        columns = np.arange(width, dtype=np.int16)
        outside = (columns < starts[:, None]) | (columns >= ends[:, None])
        filled = cv2.rectangle(np.empty_like(image), (0, 0), (width, height), fill, cv2.FILLED)
        cv2.copyTo(filled, outside.view(np.uint8), image)


def _product(moves: Sequence[Move]) -> np.ndarray:
    return reduce(np.matmul, (move.matrix for move in reversed(moves)))


def _stretch(matrix: np.ndarray) -> np.ndarray:
    """How long a step of one pixel along x, and along y, becomes."""
    return np.asarray(np.hypot(matrix[0, :2], matrix[1, :2]) / abs(matrix[2, 2]))
