"""The `pseudo_label` step: a teacher's detections become the boxes of frames that are not annotated."""
