# fog.py
import numpy as np

from augforge.plugin import Options, Transform


class Fog(Transform):
    """Fog that thickens towards the top of the frame."""

    class Options(Options):
        density: float = 0.6
        """The most that it hides, from 0 to 1."""

    def apply(self, sample, draw):
        density = draw.rng.uniform(0.2, 1) * self.options.density
        draw.record(density=density)
        veil = density * np.linspace(1, 0.4, sample.height)[:, None, None]
        foggy = sample.image * (1 - veil) + 210 * veil
        return sample.with_image(foggy.round().astype(np.uint8))
