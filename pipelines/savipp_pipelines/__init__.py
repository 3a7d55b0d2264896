"""Making datasets: the simulator, the Beam pipeline, and the check against Waymo's toolkit."""
