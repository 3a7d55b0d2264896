"""`savipp predict` and `savipp forecast`: a trained model on a user's own files."""
