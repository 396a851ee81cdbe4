"""Pretrained networks: their weights, and image features from them."""
