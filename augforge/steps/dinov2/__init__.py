"""The `dinov2` detector: two small heads on a frozen DINOv2, which learn from a few dozen images."""
