"""CRW, a baseline of the paper."""
