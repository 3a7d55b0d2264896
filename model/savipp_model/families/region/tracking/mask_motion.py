"""Motion from one mask to the next. It is coarse, but holds where optical flow fails, as when a
fast object passes behind something still."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from savipp_model.families.region.cropping import Box, grid, sides
from savipp_model.families.region.settings import MotionConfig
from savipp_model.families.region.tracking.motion import Motion


class Blob(NamedTuple):
    centre: Float[np.ndarray, "2"]
    area: float

    @staticmethod
    def of(mask: Float[np.ndarray, "side side"], region: Box) -> "Blob":
        total = float(mask.sum()) + 1e-6
        centre = np.tensordot(mask, grid(region, len(mask)), 2) / total
        return Blob(centre, total / mask.size * sides(region).prod())


def overruled(
    predicted: Motion, box: Box, before: Blob, after: Blob, config: MotionConfig
) -> Motion | None:
    """Returns another motion of the earlier `box`, if its mask is whole and out of place."""
    miss = after.centre - (before.centre * predicted.scale + predicted.shift)
    growth = after.area / (before.area * predicted.scale.prod())
    if (
        np.abs(miss / sides(box)).max() > config.mask_miss
        and 1 / config.mask_area_ratio < growth < config.mask_area_ratio
    ):
        return predicted._replace(shift=predicted.shift + miss)
    return None
