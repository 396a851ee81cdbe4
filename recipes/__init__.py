"""The recipes that ship with augforge, installed as `augforge_recipes`."""
