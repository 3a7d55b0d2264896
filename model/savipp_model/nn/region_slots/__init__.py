"""Our model: each slot looks closely at a region around its own object."""
