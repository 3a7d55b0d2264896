"""`savipp report`: one self-contained page for a study."""
