"""`data.labelled`: hide labels from the entries, before anything validates, counts or hashes them."""

from collections.abc import Container
from dataclasses import replace

from augforge.data.problems import Problems
from augforge.data.records import Entry, Reading


def without_labels(entry: Entry) -> Entry:
    return replace(entry, annotations=None, label=None, declared=None, faulty=False, faults=())


def hide_labels(reading: Reading, visible: Container[tuple[str, str]], problems: Problems) -> None:
    """`visible` holds the split and id of each entry that keeps its labels. The others' label faults go too."""
    keeps = [(entry.split, entry.id) in visible for entry in reading.entries]
    pairs = list(zip(reading.entries, keeps, strict=True))
    hidden = {fault for entry, kept in pairs if not kept for fault in entry.faults}
    # One image, and so one fault, can be in two splits.
    hidden -= {fault for entry, kept in pairs if kept for fault in entry.faults}
    problems[:] = [problem for problem in problems if problem not in hidden]
    reading.entries = [entry if kept else without_labels(entry) for entry, kept in pairs]
