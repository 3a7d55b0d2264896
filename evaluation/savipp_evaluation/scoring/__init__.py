"""`savipp evaluate`: one model or baseline on one dataset."""
