"""A small encoder of regions, trained with the rest of its model."""
