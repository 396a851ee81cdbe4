"""Whether the run helps a detector, whichever plugin that is."""
