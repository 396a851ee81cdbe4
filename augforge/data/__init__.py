"""Datasets in and out: readers, the audit, splits, writers and the demo scenes."""
