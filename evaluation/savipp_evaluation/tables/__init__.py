"""`savipp tables`: from the scores of a study's runs to tables and figures."""
