"""PGAN's sampler, and a default that suits small datasets."""
