"""Run tasks in local processes or on Ray. It knows nothing of what they do."""
