"""Whether the run helps a detector. Ultralytics is imported only in worker processes."""
