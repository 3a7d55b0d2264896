"""Seeded scenes, ray-cast into the files that Waymo and MOVi come in."""
