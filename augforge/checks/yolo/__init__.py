"""The Ultralytics detector, and the check that uses it. Ultralytics is imported only in worker processes."""
