"""Scoring models, and everything that presents or checks the results."""
