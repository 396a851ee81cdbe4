"""Whether the run helps a classifier."""
