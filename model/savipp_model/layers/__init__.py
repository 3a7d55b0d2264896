"""The layers and losses that several families use. They need only JAX, Flax and NumPy."""
