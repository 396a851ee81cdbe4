"""Recipes: their schema, and loading that places every error."""
