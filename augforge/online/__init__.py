"""`augforge.transform`: a recipe inside the user's own data loader."""
