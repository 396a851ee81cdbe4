"""What checks are built from: a run's dataset, arms and folds, detectors, average precision and the verdict."""
