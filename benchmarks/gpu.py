"""The rows that only a GPU has: GAN sampling and SAM, against the same command on the CPU."""

from measure import HERE, alternate, beside_deeptrash, clear, devices, measure, row, run

# A branch, and what to clear so that the timed work is done again.
WORK = {
    "5,000 DCGAN samples": ("{count: 5000, steps: [{dcgan: {size: 128, train: {steps: 200}}}]}", ["out"]),
    "400 objects cut out by SAM": ("{count: 1, steps: [paste]}", ["out", "cache/fits"]),
}


def compare(work, branch, stale):
    def one_round():
        for device in ("cpu", "cuda"):
            clear(*stale)
            yield device, measure(run(HERE / "classical.yaml", f"branches.classical={branch}", device=device))

    list(one_round())  # the downloads, and the GAN's fit
    taken = alternate(one_round)
    row(f"{work} (cuda)", taken["cuda"], "the CPU", taken["cpu"])


if "cuda" in devices():
    with beside_deeptrash():
        for work, (branch, stale) in WORK.items():
            compare(work, branch, stale)
