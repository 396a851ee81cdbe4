"""An object's mask, from its box."""
