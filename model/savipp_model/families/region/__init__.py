"""Our model, in which each slot looks closely at a region around its own object."""
