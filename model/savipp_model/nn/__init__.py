"""Layers, models and losses. They import only JAX, Flax and NumPy."""
