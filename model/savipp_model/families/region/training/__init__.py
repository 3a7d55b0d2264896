"""Training examples, made of boxes and LiDAR with no mask label."""
