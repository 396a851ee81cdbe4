"""From a recipe and its data to a run folder: plan, shards, executor."""
