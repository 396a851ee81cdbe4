"""Three comparisons on Aquarium whose answers are known, with the default detector and three seeds.

The first two need no sensitive detector, and take a sixth of the default steps.
Each training is cached, so it can be stopped and started again.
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
    "repeated": ("inconclusive", {"repeated": {"copies": 3}}, {"steps": 200}),
    "scrambled": ("hurts", {"scrambled": {"steps": ["scramble"]}}, {"steps": 200}),
    "all-against-40": ("helps", {"all": {}, "few": {"count": 40}}, {"baseline": ["few"], "arms": {"all": ["all"]}}),
}

if __name__ == "__main__":
    wrong = 0
    for name in sys.argv[1:] or CONTROLS:
        expected, branches, options = CONTROLS[name]
        recipe = {"branches": branches, "checks": [{"yolo": {"seeds": 3, "still_found": 0, **options}}]}
        with tempfile.TemporaryDirectory() as out:
            result = augforge.run(recipe, dataset("aquarium"), out, plugins=[Scramble]).checks["yolo"]
        print(
            f"{name}: {result['verdict']} (expected: {expected}). mAP50 {result['baseline']:.3f} -> "
            f"{result['augmented']:.3f}, interval {np.round(result['interval'], 3)}",
            flush=True,
        )
        wrong += result["verdict"] != expected
    sys.exit(wrong)
