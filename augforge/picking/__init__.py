"""`pick`: the images most worth labelling."""
