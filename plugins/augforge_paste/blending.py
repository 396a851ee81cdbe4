"""Turn and scale a piece, and make it belong in its new place."""

from typing import NamedTuple

import cv2
import numpy as np

from augforge_paste.bank import FIELD, Piece, light_map
from augforge_paste.options import SEE_THROUGH, Blend

SHOWS = 0.1  # the alpha above which a pixel counts as the object's
WINDOW = 48  # px, in which blur and noise are measured
MAX_BLUR = 1.5  # px
FAINTEST = 6  # grey levels, RMS, by which an object must change the picture
CLUTTER = 0.8  # and this share of the background's own detail
DARK = 25  # grey levels added to both sides of a ratio, so that black does not blow it up


class Posed(NamedTuple):
    """Trimmed to what shows. `surround` is a coarse map."""

    colour: np.ndarray
    surround: np.ndarray
    alpha: np.ndarray


def posed(piece: Piece, side: float, stretch: float, degrees: float, mirrored: bool, feather: float) -> Posed | None:
    """`side` is the square root of the box's area, and `feather` a share of it. None if nothing is left."""
    old = np.array(piece.rgba.shape[1::-1]) * (stretch, 1)
    size = np.maximum(old * side / np.sqrt(old.prod()), 1).round().astype(int)
    shrinks = size[1] < old[1]
    rgba = cv2.resize(piece.rgba, size.tolist(), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    matrix = cv2.getRotationMatrix2D((0, 0), degrees, 1) * (-1 if mirrored else 1, 1, 1)
    room = np.ceil(np.abs(matrix[:, :2]) @ size).astype(int) + 2
    matrix[:, 2] = (room - 1) / 2 - matrix[:, :2] @ ((size - 1) / 2)
    alpha = cv2.warpAffine(rgba[..., 3].astype(np.float32) / 255, matrix, room.tolist())
    if feather:  # inwards only, so that nothing of the old surroundings is added
        width = 2 * round(feather * min(side, 3 * alpha.sum() / room.max())) + 3
        alpha *= np.clip((cv2.blur(alpha, (width, width)) - 0.3) / 0.6, 0, 1)
    alpha[alpha <= SHOWS] = 0
    left, top, width, height = cv2.boundingRect((alpha > 0).view(np.uint8))
    if not width:
        return None
    matrix[:, 2] -= left, top
    colour = cv2.warpAffine(rgba, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
    # The map is turned while it is small, about its middle.
    turn = matrix[:, :2] * size / [[width], [height]]
    shift = (1 - turn.sum(axis=1)) * (FIELD - 1) / 2
    surround = cv2.warpAffine(piece.surround, np.c_[turn, shift], (FIELD, FIELD), borderMode=cv2.BORDER_REPLICATE)
    return Posed(colour, surround, alpha[top : top + height, left : left + width])


def blended(
    piece: Posed, behind: np.ndarray, blend: Blend, match: float, opacity: float, rng: np.random.Generator
) -> np.ndarray:
    """`behind` with the piece on it. What carries over is how the piece differed from its old surroundings."""
    light = light_map(cv2.resize(behind, (4 * FIELD, 4 * FIELD)))
    ratio = (light.mean(axis=(0, 1)) + DARK) / np.add(cv2.mean(piece.surround)[:3], DARK)
    gain = np.clip(ratio, 0.25, 2) ** (match / 2)
    size = behind.shape[1::-1]
    colour = cv2.cvtColor(piece.colour, cv2.COLOR_RGBA2RGB).astype(np.float32)
    detail = cv2.transform(colour - cv2.resize(piece.surround, size), np.diag(gain))
    if blend == "clear":
        detail = _as_clear_plastic(detail, piece.alpha)
    if match:
        detail = _as_soft_and_grainy(detail, behind, match, rng)
    if blend in SEE_THROUGH:
        detail += cv2.resize((1 - match) * (piece.surround - light), size) + behind
    else:
        detail += cv2.resize(match * light + (1 - match) * piece.surround, size)
    weight = piece.alpha * np.float32(opacity)
    return np.asarray(cv2.blendLinear(cv2.convertScaleAbs(np.maximum(detail, 0)), behind, weight, 1 - weight))


def stands_out(made: np.ndarray, behind: np.ndarray, shape: np.ndarray) -> bool:
    """A box on what cannot be made out would teach a detector to see things in plain water."""
    change = cv2.norm(made, behind) / np.sqrt(3 * np.count_nonzero(shape))
    small = cv2.resize(behind, (4 * FIELD, 4 * FIELD))
    return bool(change >= max(FAINTEST, CLUTTER * cv2.norm(small, cv2.blur(small, (9, 9))) / np.sqrt(small.size)))


def _as_clear_plastic(detail: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Colourless, with little body. Its rim and creases catch the light."""
    body = cv2.cvtColor(detail, cv2.COLOR_RGB2GRAY) * alpha
    reach = max(3, round(np.sqrt(alpha.size) / 8))
    creases = np.abs(body - cv2.blur(body, (reach, reach), borderType=cv2.BORDER_CONSTANT))
    return np.asarray(cv2.cvtColor(1.3 * creases + 0.1 * np.abs(body), cv2.COLOR_GRAY2RGB))


def _as_soft_and_grainy(detail: np.ndarray, ground: np.ndarray, match: float, rng: np.random.Generator) -> np.ndarray:
    (own_blur, own_noise), (blur, noise) = _texture(detail), _texture(ground)
    sigma = min(match * np.sqrt(max(blur**2 - own_blur**2, 0)), MAX_BLUR, min(detail.shape[:2]) / 20)
    if sigma > 0.3:
        detail, own_noise = cv2.GaussianBlur(detail, (0, 0), sigma), 0
    if (missing := match * np.sqrt(max(noise**2 - own_noise**2, 0))) > 0.5:
        grain = rng.standard_normal(detail.shape[:2], np.float32) * np.float32(missing)
        detail += cv2.cvtColor(grain, cv2.COLOR_GRAY2RGB)
    return detail


def _texture(image: np.ndarray) -> tuple[float, float]:
    """The blur of the sharpest edge, from how much more blur flattens it (Zhuo and Sim, 2011), and the noise."""
    top, left = (max(0, side - WINDOW) // 2 for side in image.shape[:2])
    green = image[top : top + WINDOW, left : left + WINDOW, 1].astype(np.float32)
    smooth = cv2.GaussianBlur(green, (5, 5), 1)
    sharp, soft = (float(cv2.morphologyEx(each, cv2.MORPH_GRADIENT, None).max()) for each in (green, smooth))
    blur = 1 / np.sqrt(max((sharp / (soft + 1e-3)) ** 2 - 1, 0.1))
    grain = np.abs(green - smooth).ravel()
    return blur, 3.6 * float(np.partition(grain, len(grain) // 4)[len(grain) // 4])  # edges are in the upper quartiles
