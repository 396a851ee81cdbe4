"""How much work a recipe's steps have, and how long their plugins expect it to take on the reference core."""

from collections import Counter
from collections.abc import Mapping, Sequence

from augforge.data.records import Record
from augforge.engine.shares import rows_for_shares
from augforge.interfaces.workload import Workload
from augforge.recipe.steps import Branch

ROW_S, COPY_S_A_MEGAPIXEL, CODEC_S_A_MEGAPIXEL = 0.0002, 0.001, 0.006


def workload_of(records: Sequence[Record], class_count: int, cores: int = 1) -> Workload:
    """From a sample of a large dataset."""
    some = records[:: max(1, len(records) // 2000)]
    counts: Counter[int] = Counter()
    for record in some:
        counts.update(record.class_counts())
    objects = [round(counts[label] * len(records) / max(len(some), 1)) for label in range(class_count)]
    megapixels = sum(record.width * record.height for record in some) / max(len(some), 1) / 1e6
    return Workload(len(records), megapixels, objects, cores=cores)


def expected_rows(branches: Sequence[Branch], starts: Mapping[str, Sequence[Record]]) -> dict[str, int]:
    """Each branch's rows, if no output is skipped."""
    shares = {each.name: each.share for each in branches if each.share and starts[each.name]}
    rows = {each.name: 0 if each.share else each.count or each.copies * len(starts[each.name]) for each in branches}
    return rows | rows_for_shares(shares, {name: len(starts[name]) for name in shares}, sum(rows.values()))


def output_seconds(branch: Branch, workload: Workload) -> float | None:
    """For one row, with its decoding and encoding. None if a step does not say."""
    seconds = ROW_S + workload.megapixels * (CODEC_S_A_MEGAPIXEL if branch.steps else COPY_S_A_MEGAPIXEL)
    for step in branch.steps:
        if (own := step.build().output_seconds(workload)) is None:
            return None
        seconds += step.p * own
    return seconds
