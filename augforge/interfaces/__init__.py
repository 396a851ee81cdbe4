"""What all plugins share, the augmenter base classes, and the registry. Plugins get them from `augforge.plugin`."""
