"""A camera that nods and weaves. A few smooth drives would teach that all motion lasts."""

import cv2
import numpy as np

from savipp_core.shard import ClassMaps

# In frames, for pitch and for yaw: a car's springs are quick, and its driver is slow.
_SHORTEST, _LONGEST = (8, 40), (20, 120)
_YAW = 3  # times as far as the pitch


def swayed(maps: ClassMaps, reach: float, rng: np.random.Generator) -> ClassMaps:
    """Each map is shifted along two sine waves, by up to `reach` of its height for the pitch."""
    time, height, width = maps.shape
    turns = np.arange(time)[:, None] / rng.uniform(_SHORTEST, _LONGEST) + rng.random(2)
    # Squared, so that most drives are calm.
    shifts = np.sin(2 * np.pi * turns) * rng.random(2) ** 2 * reach * height * (1, _YAW)
    return np.array(
        [
            cv2.warpAffine(
                each,
                np.array([[1, 0, right], [0, 1, down]]),
                (width, height),
                flags=cv2.INTER_NEAREST,
                borderMode=cv2.BORDER_REPLICATE,
            )
            for each, (down, right) in zip(maps, shifts, strict=True)
        ]
    )
