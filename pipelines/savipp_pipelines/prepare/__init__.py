"""`savipp prepare`: from a source's files to shards, distributed by Beam."""
