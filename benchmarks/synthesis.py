"""`paste` and `water` against the classical branch: 3,772 outputs from DeepTrash's training split, whole process.

The fits are made first, and are then cached.
"""

from measure import HERE, alternate, beside_deeptrash, clear, measure, row, run

STEPS = {
    "`paste`": "{paste: {bank: 64}}",
    "`water`": "water",
    "`water`, with `like`": "{water: {like: {path: 'deeptrash:train', limit: 200}}}",
}


def one_round(count=3772):
    for name, step in {"classical": None, **STEPS}.items():
        changes = ["branches.classical.copies=null", f"branches.classical.count={count}"]
        changes += [f"branches.classical.steps=[{step}]"] if step else []
        clear("out")
        yield name, measure(run(HERE / "classical.yaml", *changes))


with beside_deeptrash():
    list(one_round(1))
    taken = alternate(one_round)

for name in STEPS:
    row(f"3,772 outputs of {name}", taken[name], "as many classical ones", taken["classical"], 0.5)
