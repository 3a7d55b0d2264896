"""The forecaster of class maps."""
