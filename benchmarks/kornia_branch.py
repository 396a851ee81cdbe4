"""One Kornia copy of DeepTrash's training split, whole process, against a plain batched loop."""

from measure import HERE, alternate, beside_deeptrash, clear, devices, measure, row, run, script

DEVICES = devices()


def one_round():
    for device in DEVICES:
        clear("out", "cache")
        yield ("loop", device), measure(script("kornia", "deeptrash", "out", device))
        clear("out", "cache")
        yield device, measure(run(HERE / "kornia.yaml", device=device))


with beside_deeptrash():
    taken = alternate(one_round)

for device in DEVICES:
    row(f"a Kornia branch ({device})", taken[device], "a plain batched loop", taken["loop", device], 1.0)
