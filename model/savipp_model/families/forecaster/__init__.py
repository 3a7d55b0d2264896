"""Networks that forecast class maps. No weight of theirs belongs to a class."""
