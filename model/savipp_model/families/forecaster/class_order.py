"""Renumbering the classes, to test that a forecaster does not depend on their order."""

from typing import get_args

import numpy as np
from jaxtyping import UInt8

from savipp_core.label_maps import CLASS_SETS
from savipp_model.data.params import ClassOrder

# The two reorderings of the 19 Cityscapes classes in the forecasting paper's supplement.
_PUBLISHED = {
    "first": (5, 10, 3, 7, 0, 14, 16, 4, 1, 18, 11, 6, 8, 2, 15, 13, 12, 9, 17),
    "second": (16, 18, 15, 9, 12, 10, 1, 0, 3, 7, 17, 6, 11, 4, 2, 14, 13, 5, 8),
}


def reordered(classes: tuple[str, ...], order: str) -> list[int]:
    """Returns the original number of each new class."""
    if order == "original":
        return list(range(len(classes)))
    if classes == CLASS_SETS["cityscapes"].names:
        return list(_PUBLISHED[order])
    return (
        np.random.default_rng(get_args(ClassOrder).index(order)).permutation(len(classes)).tolist()
    )


def renumbering(classes: tuple[str, ...], order: str) -> UInt8[np.ndarray, "256"]:
    """Returns a table from original numbers to new ones. It leaves the ignored value as it is."""
    table = np.arange(256, dtype=np.uint8)
    table[reordered(classes, order)] = range(len(classes))
    return table
