"""`savipp verify`: our shards against Waymo's own toolkit."""
