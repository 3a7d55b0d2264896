"""Cropping a region out of a frame, and pasting it back.

Boxes and regions here are (top, left, bottom, right) in pixels.
"""

import cv2
import numpy as np
from jaxtyping import Bool, Float, Float32, Shaped

Box = Float[np.ndarray, "4"]

_SMALLEST_SIDE = 4  # pixels


def sides(box: Box) -> Float[np.ndarray, "2"]:
    return box[2:] - box[:2]


def clipped(box: Box, frame: Box) -> Box:
    return np.minimum(np.maximum(box.reshape(2, 2), frame[:2]), frame[2:]).ravel()


def region_around(box: Box, context: float) -> Box:
    """Returns the box with a margin, which is as wide on all sides, so that a sliver gets a fair
    view."""
    size = np.maximum(sides(box), _SMALLEST_SIDE)
    half = (size + context * size.mean()) / 2
    centre = (box[:2] + box[2:]) / 2
    return np.concatenate([centre - half, centre + half])


def crop(
    image: Shaped[np.ndarray, "height width *channels"], region: Box, side: int
) -> Shaped[np.ndarray, "side side *channels"]:
    """Returns the region as a square. Beyond the image, its edge is repeated."""
    # Sampling alone would alias, so a large region is sampled finely and then averaged.
    finer = min(max(round(sides(region).max() / side), 1), 4)
    square = cv2.warpAffine(
        image,
        to_frame_matrix(region, (side * finer,) * 2),
        (side * finer,) * 2,
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return square if finer == 1 else cv2.resize(square, (side, side), interpolation=cv2.INTER_AREA)


def paste(
    square: Float32[np.ndarray, "side side"], region: Box, size: tuple[int, ...], elsewhere: float
) -> Float32[np.ndarray, "height width"]:
    """Returns the inverse of `crop`, into a frame of this size."""
    matrix = to_frame_matrix(region, square.shape)
    return cv2.warpAffine(square, matrix, (size[1], size[0]), borderValue=(elsewhere,))


def to_frame_matrix(region: Box, shape: tuple[int, ...]) -> Float[np.ndarray, "2 3"]:
    """Returns a matrix for OpenCV, which puts the column first and centres at whole numbers."""
    step = sides(region) / shape
    origin = region[:2] + step / 2 - 0.5
    return np.array([[step[1], 0, origin[1]], [0, step[0], origin[0]]])


def covered(box: Box, region: Box, side: int) -> Bool[np.ndarray, "side side"]:
    """Returns which of a region's pixels have their centre in the box."""
    top, left, bottom, right = (
        min(max(round(edge * side), 0), side) for edge in to_region(box, region).tolist()
    )
    inside = np.zeros((side, side), bool)
    inside[top:bottom, left:right] = True
    return inside


def grid(region: Box, side: int) -> Float[np.ndarray, "side side 2"]:
    """Returns the frame's row and column at each of a region's pixels."""
    centres = region[:2] + (np.arange(side)[:, None] + 0.5) / side * sides(region)
    points = np.empty((side, side, 2))
    points[..., 0], points[..., 1] = centres[:, 0, None], centres[:, 1]
    return points


def to_region(box: Box, region: Box) -> Box:
    """Returns a box as fractions of the region."""
    return ((box.reshape(2, 2) - region[:2]) / sides(region)).ravel()


def from_region(box: Box, region: Box) -> Box:
    return (box.reshape(2, 2) * sides(region) + region[:2]).ravel()
