"""Three comparisons on Aquarium whose answers are known, with the default detector and three seeds.

Usage: controls.py [--quick] [NAME...]. Each training is cached, so it can be stopped and started again.
"""

import sys
import tempfile

import numpy as np
from measure import dataset

import augforge
from augforge.plugin import Transform


class Scramble(Transform):
    """Gives every box a class at random."""

    def apply(self, sample, draw):
        labels = draw.rng.integers(len(self.classes), size=len(sample.boxes))
        return sample.with_boxes(sample.boxes.replace(labels=labels))


CONTROLS = {
    "repeated": ("inconclusive", {"repeated": {"copies": 3}}, {}),
    "scrambled": ("hurts", {"scrambled": {"steps": ["scramble"]}}, {}),
    "all-against-40": ("helps", {"all": {}, "few": {"count": 40}}, {"baseline": ["few"], "arms": {"all": ["all"]}}),
}

if __name__ == "__main__":
    wrong, quick = 0, "--quick" in sys.argv
    for name in [word for word in sys.argv[1:] if word != "--quick"] or CONTROLS:
        expected, branches, options = CONTROLS[name]
        recipe = {"branches": branches, "checks": [{"yolo": {"seeds": 3, "still_found": 0, **options}}]}
        with tempfile.TemporaryDirectory() as out:
            result = augforge.run(recipe, dataset("aquarium"), out, plugins=[Scramble], quick=quick).checks["yolo"]
        print(
            f"{name}: {result['verdict']} (expected: {expected}). mAP50 {result['baseline']:.3f} -> "
            f"{result['augmented']:.3f}, interval {np.round(result['interval'], 3)}",
            flush=True,
        )
        wrong += result["verdict"] != expected
    sys.exit(wrong)
