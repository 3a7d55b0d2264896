"""What a slot is shown of a frame, alike in training and in tracking."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float, UInt8

from savipp_core.images import Image, resize
from savipp_model.families.region.config import RegionConfig
from savipp_model.families.region.cropping import Box, covered, crop, region_around, to_region
from savipp_model.families.region.network.arrays import View

_BEYOND = np.uint8(116)  # the grey of what lies outside the frame


def view_of(
    image: Image,
    prior: Box,
    others: Sequence[Box] | Float[np.ndarray, "others 4"],
    config: RegionConfig,
    frame: Box | None = None,
    recolour: Callable[[Image], Image] = np.asarray,
) -> tuple[View, Box]:
    """Returns the view and its region.

    `frame` is the part of the image that is shown, by default all.
    """
    whole = np.array([0.0, 0.0, *image.shape[:2]])
    frame = whole if frame is None else frame
    region, side = region_around(prior, config.context), config.side

    def square(length: int) -> UInt8[np.ndarray, "length length 3"]:
        pixels = recolour(crop(image, region, length))
        pixels[~covered(frame, region, length)] = _BEYOND
        return pixels

    other_boxes = np.zeros((side, side, 2), bool)
    others = np.reshape(others, (-1, 4))
    for other in others[((others[:, :2] < region[2:]) & (others[:, 2:] > region[:2])).all(axis=1)]:
        other_boxes[..., int(other[2] <= prior[2])] |= covered(other, region, side)
    large = square(config.cells * config.encoder.patch)
    view = View(
        pixels=resize(large, (side, side)),
        in_frame=covered(frame, region, side),
        prior=to_region(prior, region).astype(np.float32),
        other_boxes=other_boxes,
        place=to_region(prior, whole).astype(np.float32),
        image=large,
    )
    return view, region
