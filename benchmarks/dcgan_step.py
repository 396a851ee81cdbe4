"""A training step of the `pgan` preset against the textbook loop: the same networks, and batches of 128."""

import time

import numpy as np
from baselines.textbook_dcgan import Textbook
from measure import Measured, alternate, devices, row

from augforge.devices import repeatable
from augforge.plugin import has_bf16
from augforge_gan.dcgan.options import DcganOptions
from augforge_gan.dcgan.trainer import DcganTrainer
from augforge_gan.dcgan.training_set import Conditions

OPTIONS = DcganOptions(preset="pgan")
RNG = np.random.default_rng(0)
PICTURES = RNG.integers(256, size=(512, 64, 64, 3), dtype=np.uint8)  # what they show does not change the work


def compare(device):
    trainer = DcganTrainer(
        OPTIONS, PICTURES, Conditions(np.zeros(512, int), np.zeros((512, 4), np.float32), []), device
    )
    textbook, count = Textbook(PICTURES, device), 4 if device == "cpu" else 200

    @repeatable(device)
    def ours():
        return [loss.item() for loss in trainer.step(RNG, 0).values()]

    steps = {"ours": ours, "theirs": lambda: textbook.step(OPTIONS.train.batch)}

    def one_round():
        for name, step in steps.items():
            step()  # the first chooses kernels
            start = time.perf_counter()
            for _ in range(count):
                step()
            yield name, Measured((time.perf_counter() - start) / count)

    taken, mixed = alternate(one_round), has_bf16(device)
    work = f"a DCGAN training step ({device}, {'with' if mixed else 'no'} bf16)"
    row(work, taken["ours"], "the textbook loop in fp32", taken["theirs"], 1.7 if mixed and device == "cpu" else 1.1)


for device in devices():
    compare(device)
