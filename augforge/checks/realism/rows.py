"""Where each row stands among the real images, for the report's worst samples and FiftyOne's views."""

from collections.abc import Sequence

import numpy as np

from augforge.plugin import Features, Record, RunDataset, nearest_distance

MAX_ROWS = 10_000  # of each branch and split


def place_rows(
    network: Features, dataset: RunDataset, held_out: Sequence[Record], reference: Sequence[Record]
) -> dict[str, dict[str, float]]:
    """Distances to the nearest training image and to the nearest real one, and two principal components."""

    def chosen(records: Sequence[Record]) -> list[Record]:
        return sorted(records, key=lambda record: record.digest)[:MAX_ROWS]

    outside = [] if reference is held_out else chosen(reference)
    sources, real = chosen(dataset.sources), [*outside, *chosen(held_out)]
    made = [record for records in dataset.branches.values() for record in chosen(records)]
    records = [*sources, *real, *made]
    vectors = network.of((record.read() for record in records), len(records), "all rows (mobilenet)")
    to_training = nearest_distance(vectors, vectors[: len(sources)])
    to_real = np.minimum(to_training, nearest_distance(vectors, vectors[len(sources) : len(sources) + len(real)]))
    centred = vectors - vectors.mean(axis=0)
    points = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    table = np.column_stack([to_training, to_real, points]).round(3).tolist()
    names = ("training_distance", "real_distance", "x", "y")
    placed = {record: dict(zip(names, row, strict=True)) for record, row in zip(records, table, strict=True)}
    return {record.row_id: placed[record] for record in (*sources, *real[len(outside) :], *made)}
