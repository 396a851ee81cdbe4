"""Readers for labelling tools' own formats."""
