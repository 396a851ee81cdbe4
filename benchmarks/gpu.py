"""The rows that only a GPU has: GAN sampling and SAM, against the same command on the CPU."""

from measure import HERE, alternate, beside_deeptrash, clear, devices, measure, row, run

# A branch, the least that fetches or fits what it needs, and what to clear so that the timed work is done again.
WORK = {
    "5,000 DCGAN samples": ("{count: 5000, steps: [{dcgan: {size: 128, train: {steps: 200}}}]}", "count=1", ["out"]),
    "400 objects cut out by SAM": ("{count: 1, steps: [paste]}", "steps=[{paste: {bank: 4}}]", ["out", "cache/fits"]),
}


def compare(work, branch, least, stale):
    def one_round(*changes):
        for device in ("cpu", "cuda"):
            clear(*stale)
            yield device, measure(run(HERE / "classical.yaml", f"branches.classical={branch}", *changes, device=device))

    list(one_round(f"branches.classical.{least}"))
    taken = alternate(one_round)
    row(f"{work} (cuda)", taken["cuda"], "the CPU", taken["cpu"])


if "cuda" in devices():
    with beside_deeptrash():
        for work, details in WORK.items():
            compare(work, *details)
