"""Rotate and scale a cut-out, and match it to the light, blur and noise of its new background."""

from typing import NamedTuple

import cv2
import numpy as np

from augforge_paste.bank import LIGHT_MAP_SIDE, Cutout, light_map
from augforge_paste.options import SEE_THROUGH, Blend
from augforge_paste.shapes import resizing

MIN_ALPHA = 0.1  # the alpha above which a pixel counts as the object's
WINDOW = 48  # px, in which blur and noise are measured
MAX_BLUR = 1.5  # px
MIN_CHANGE = 6  # grey levels, RMS, by which an object must change the picture
MIN_CHANGE_TO_CLUTTER = 0.8  # and this share of the background's own detail
BLACK_OFFSET = 25  # grey levels added to both sides of a ratio, so that black does not blow it up


class Warped(NamedTuple):
    """A cut-out after scaling and rotation, trimmed to its mask. `surround` is still a coarse map.

    `matrix` leads here from the cut-out's pixels.
    """

    colour: np.ndarray
    surround: np.ndarray
    alpha: np.ndarray
    matrix: np.ndarray


def warp_cutout(
    cutout: Cutout, side: float, stretch: float, degrees: float, mirrored: bool, feather: float
) -> Warped | None:
    """`side` is the square root of the box's area, and `feather` a share of it. None if nothing is left."""
    old = np.array(cutout.rgba.shape[1::-1]) * (stretch, 1)
    size = np.maximum(old * side / np.sqrt(old.prod()), 1).round().astype(int)
    shrinks = size[1] < old[1]
    rgba = cv2.resize(cutout.rgba, size.tolist(), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    matrix = cv2.getRotationMatrix2D((0, 0), degrees, 1) * (-1 if mirrored else 1, 1, 1)
    bounds = np.ceil(np.abs(matrix[:, :2]) @ size).astype(int) + 2
    matrix[:, 2] = (bounds - 1) / 2 - matrix[:, :2] @ ((size - 1) / 2)
    alpha = cv2.warpAffine(rgba[..., 3].astype(np.float32) / 255, matrix, bounds.tolist())
    if feather:  # inwards only, so that nothing of the old surroundings is added
        width = 2 * round(feather * min(side, 3 * alpha.sum() / bounds.max())) + 3
        alpha *= np.clip((cv2.blur(alpha, (width, width)) - 0.3) / 0.6, 0, 1)
    alpha[alpha <= MIN_ALPHA] = 0
    left, top, width, height = cv2.boundingRect((alpha > 0).view(np.uint8))
    if not width:
        return None
    matrix[:, 2] -= left, top
    colour = cv2.warpAffine(rgba, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
    # The map is rotated while it is small, about its middle.
    rotation = matrix[:, :2] * size / [[width], [height]]
    shift = (1 - rotation.sum(axis=1)) * (LIGHT_MAP_SIDE - 1) / 2
    surround = cv2.warpAffine(
        cutout.surround, np.c_[rotation, shift], (LIGHT_MAP_SIDE, LIGHT_MAP_SIDE), borderMode=cv2.BORDER_REPLICATE
    )
    whole = np.vstack([matrix, (0, 0, 1)]) @ resizing(size / cutout.rgba.shape[1::-1])
    return Warped(colour, surround, alpha[top : top + height, left : left + width], whole)


def blend_cutout(
    cutout: Warped, background: np.ndarray, blend: Blend, match: float, opacity: float, rng: np.random.Generator
) -> np.ndarray:
    """`background` with the cut-out on it. What carries over is its difference from its old surroundings."""
    light = light_map(cv2.resize(background, (4 * LIGHT_MAP_SIDE, 4 * LIGHT_MAP_SIDE)))
    ratio = (light.mean(axis=(0, 1)) + BLACK_OFFSET) / np.add(cv2.mean(cutout.surround)[:3], BLACK_OFFSET)
    gain = np.clip(ratio, 0.25, 2) ** (match / 2)
    size = background.shape[1::-1]
    colour = cv2.cvtColor(cutout.colour, cv2.COLOR_RGBA2RGB).astype(np.float32)
    detail = cv2.transform(colour - cv2.resize(cutout.surround, size), np.diag(gain))
    if blend == "clear":
        detail = _as_clear_plastic(detail, cutout.alpha)
    if match:
        detail = _match_blur_and_noise(detail, background, match, rng)
    if blend in SEE_THROUGH:
        detail += cv2.resize((1 - match) * (cutout.surround - light), size) + background
    else:
        detail += cv2.resize(match * light + (1 - match) * cutout.surround, size)
    weight = cutout.alpha * np.float32(opacity)
    return np.asarray(cv2.blendLinear(cv2.convertScaleAbs(np.maximum(detail, 0)), background, weight, 1 - weight))


def stands_out(made: np.ndarray, background: np.ndarray, shape: np.ndarray) -> bool:
    """A box on what cannot be made out would teach a detector to see things in plain water."""
    change = cv2.norm(made, background) / np.sqrt(3 * np.count_nonzero(shape))
    small = cv2.resize(background, (4 * LIGHT_MAP_SIDE, 4 * LIGHT_MAP_SIDE))
    return bool(
        change
        >= max(MIN_CHANGE, MIN_CHANGE_TO_CLUTTER * cv2.norm(small, cv2.blur(small, (9, 9))) / np.sqrt(small.size))
    )


def _as_clear_plastic(detail: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Colourless, with little body. Its rim and creases catch the light."""
    body = cv2.cvtColor(detail, cv2.COLOR_RGB2GRAY) * alpha
    kernel_size = max(3, round(np.sqrt(alpha.size) / 8))
    creases = np.abs(body - cv2.blur(body, (kernel_size, kernel_size), borderType=cv2.BORDER_CONSTANT))
    return np.asarray(cv2.cvtColor(1.3 * creases + 0.1 * np.abs(body), cv2.COLOR_GRAY2RGB))


def _match_blur_and_noise(
    detail: np.ndarray, background: np.ndarray, match: float, rng: np.random.Generator
) -> np.ndarray:
    (own_blur, own_noise), (blur, noise) = _blur_and_noise(detail), _blur_and_noise(background)
    sigma = min(match * np.sqrt(max(blur**2 - own_blur**2, 0)), MAX_BLUR, min(detail.shape[:2]) / 20)
    if sigma > 0.3:
        detail, own_noise = cv2.GaussianBlur(detail, (0, 0), sigma), 0
    if (missing := match * np.sqrt(max(noise**2 - own_noise**2, 0))) > 0.5:
        grain = rng.standard_normal(detail.shape[:2], np.float32) * np.float32(missing)
        detail += cv2.cvtColor(grain, cv2.COLOR_GRAY2RGB)
    return detail


def _blur_and_noise(image: np.ndarray) -> tuple[float, float]:
    """The blur of the sharpest edge, from how much more blur flattens it (Zhuo and Sim, 2011), and the noise."""
    top, left = (max(0, side - WINDOW) // 2 for side in image.shape[:2])
    green = image[top : top + WINDOW, left : left + WINDOW, 1].astype(np.float32)
    smooth = cv2.GaussianBlur(green, (5, 5), 1)
    sharp, soft = (float(cv2.morphologyEx(each, cv2.MORPH_GRADIENT, None).max()) for each in (green, smooth))
    blur = 1 / np.sqrt(max((sharp / (soft + 1e-3)) ** 2 - 1, 0.1))
    grain = np.abs(green - smooth).ravel()
    return blur, 3.6 * float(np.partition(grain, len(grain) // 4)[len(grain) // 4])  # edges are in the upper quartiles
