"""Joining examples into a batch, or frames into a clip."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def stack(examples: Sequence[Any]) -> Any:
    """Returns named tuples of arrays, at any depth, as one with a new first axis."""
    first = examples[0]
    if isinstance(first, tuple):
        return type(first)(*map(stack, zip(*examples, strict=True)))
    return None if first is None else np.stack(examples)
