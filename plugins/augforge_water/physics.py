"""Attenuation and backscatter maps from physical parameters: distances, turbidity and Jerlov types."""

from typing import Any

import numpy as np

from augforge.plugin import Draw
from augforge_water.effects import surface_light
from augforge_water.light import GRID_X, GRID_Y, WaterMaps, relief
from augforge_water.options import WaterOptions

# The red, green and blue that are left after one metre.
JERLOV = {
    "I": (0.85, 0.961, 0.982),
    "IA": (0.84, 0.955, 0.975),
    "IB": (0.83, 0.95, 0.968),
    "II": (0.80, 0.925, 0.94),
    "III": (0.75, 0.885, 0.89),
    "1": (0.75, 0.885, 0.875),
    "3": (0.71, 0.82, 0.80),
    "5": (0.67, 0.73, 0.67),
    "7": (0.62, 0.61, 0.50),
    "9": (0.55, 0.46, 0.29),
}
SILT_COLOUR = np.array([1, 0.72, 0.36])
SILT_ABSORBS = np.array([0, 0.15, 0.5])  # per metre
SILT_SCATTERS = 0.3  # per metre
BLUR = 0.005  # of the frame's side, for each unit of optical thickness


def physical_maps(options: WaterOptions, draw: Draw) -> WaterMaps:
    rng = draw.rng
    kind = options.type[rng.integers(len(options.type))]
    spans = options.range, options.depth, options.turbidity, options.backscatter
    metres, depth, turbidity, backscatter = (rng.uniform(*each) for each in spans)
    silt = rng.uniform(0.5, 1) * (rng.random() < options.sediment)
    lamp, surface = rng.random() < options.lamp, rng.random() < options.surface
    absorbed = -np.log(JERLOV[kind]) + silt * SILT_ABSORBS
    scattered = turbidity + silt * SILT_SCATTERS
    attenuation = absorbed + scattered
    ranges = metres * relief(rng, options.relief)
    # A lamp's light crosses the range, and daylight the depth. The camera exposes for the strongest colour.
    path = metres if lamp else depth
    light: Any = np.exp(-(absorbed - absorbed.min()) * path)
    colour = (1 - silt) * light * (attenuation.min() / attenuation) + silt * SILT_COLOUR
    veiling_light = backscatter * colour * (1 - np.exp(-attenuation.mean() * ranges))
    direct = light * np.exp(-attenuation * ranges)
    if lamp:
        beam = _beam(rng) * np.minimum(metres / (ranges + 1e-9), 1.5) ** 2 if metres else _beam(rng)
        direct, veiling_light = direct * beam, veiling_light * (0.1 + 0.9 * beam)
    elif surface:
        veiling_light = veiling_light + surface_light(rng) * np.sqrt(colour) * np.exp(-depth / 10)
    draw.record(type=kind, range=metres, depth=depth, turbidity=turbidity, backscatter=backscatter, sediment=silt)
    draw.record(lamp=lamp, surface=surface and not lamp)
    return WaterMaps(direct, veiling_light, BLUR * min(scattered * metres, 2), 2.0 * lamp)


def _beam(rng: np.random.Generator) -> np.ndarray:
    x, y, width = rng.uniform((0.3, 0.4, 0.3), (0.7, 0.8, 0.6))
    return np.asarray(0.02 + 1.4 * np.exp(-((GRID_X - x) ** 2 + (GRID_Y - y) ** 2) / width**2))[..., None]
