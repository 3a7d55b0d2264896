"""SIMONe, a baseline of the paper."""
