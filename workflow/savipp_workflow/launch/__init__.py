"""`savipp launch`: a study's stale stages side by side, here or on a cluster."""
