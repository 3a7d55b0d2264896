"""Motion from one mask to the next. It is coarse, but holds where optical flow fails, as when a
fast object passes behind something still."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from savipp_model.regions.cutting import Box, grid, sides
from savipp_model.regions.motion import Motion

_FAR = 0.2  # of a box's size: how far from its predicted place a mask must be
_ALIKE = 1.4  # the largest ratio of areas; beyond it, the mask moved because something hid it


class Blob(NamedTuple):
    centre: Float[np.ndarray, "2"]
    area: float

    @staticmethod
    def of(mask: Float[np.ndarray, "side side"], region: Box) -> "Blob":
        total = float(mask.sum()) + 1e-6
        centre = np.tensordot(mask, grid(region, len(mask)), 2) / total
        return Blob(centre, total / mask.size * sides(region).prod())


def overruled(predicted: Motion, box: Box, before: Blob, after: Blob) -> Motion | None:
    """Another motion of the earlier `box`, if its mask is whole, and not where it should be."""
    miss = after.centre - (before.centre * predicted.scale + predicted.shift)
    growth = after.area / (before.area * predicted.scale.prod())
    if np.abs(miss / sides(box)).max() > _FAR and 1 / _ALIKE < growth < _ALIKE:
        return predicted._replace(shift=predicted.shift + miss)
    return None
