"""The models, their data loader and their trainer."""
