"""The network that corrects one slot with one view."""
