"""From a recipe and its data to a run folder: fits, the plan and its shards."""
