"""The loop over a video's frames, which runs on the host."""
