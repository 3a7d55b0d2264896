"""`savipp audit`: whether a study's numbers follow from its inputs, parameters and code."""
