"""A run's settings, its folder, and the model loaded from it."""
