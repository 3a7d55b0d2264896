"""From a prepared dataset to batches of clips."""
