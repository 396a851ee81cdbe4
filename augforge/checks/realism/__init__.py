"""How close each branch is to real images, and how close to its own sources."""
