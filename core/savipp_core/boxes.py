"""Boxes are (ymin, xmin, ymax, xmax) as fractions of the frame, and all zero where absent."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Bool, Float, Int32, Integer

Boxes = Float[np.ndarray, "*boxes 4"]


def area(boxes: Boxes) -> Float[np.ndarray, " *boxes"]:
    sides = np.maximum(boxes[..., 2:] - boxes[..., :2], 0)
    return sides[..., 0] * sides[..., 1]


def is_present(boxes: Boxes) -> Bool[np.ndarray, " *boxes"]:
    return area(boxes) > 0


def centre(boxes: Boxes) -> Float[np.ndarray, "*boxes 2"]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def clip_to_frame(boxes: Boxes) -> Boxes:
    """Cuts boxes at the frame's edges, and makes those with nothing left absent."""
    clipped = np.clip(boxes, 0, 1)
    return np.where(is_present(clipped)[..., None], clipped, 0).astype(np.float32)


def mirrored(boxes: Boxes) -> Boxes:
    """Returns the boxes of a frame that is flipped from left to right."""
    return (boxes[..., [0, 3, 2, 1]] * (1, -1, 1, -1) + (0, 1, 0, 1)).astype(np.float32)


def from_pixels(corners: Boxes, size: tuple[int, int]) -> Boxes:
    """Returns boxes from (left, top, right, bottom) in the pixels of a (height, width) frame."""
    return clip_to_frame(np.asarray(corners, float)[..., [1, 0, 3, 2]] / np.tile(size, 2))


def to_pixels(boxes: Boxes, size: tuple[int, int]) -> Boxes:
    """Returns the inverse of `from_pixels`."""
    return (boxes * np.tile(size, 2))[..., [1, 0, 3, 2]]


def iou(
    first: Float[np.ndarray, "*#boxes 4"], second: Float[np.ndarray, "*#boxes 4"]
) -> Float[np.ndarray, " *boxes"]:
    """Returns intersection over union, which is 0 if either box is absent."""
    low = np.maximum(first[..., :2], second[..., :2])
    high = np.minimum(first[..., 2:], second[..., 2:])
    shared = area(np.concatenate([low, high], axis=-1))
    union = area(first) + area(second) - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)


def paint(
    boxes: Float[np.ndarray, "time objects 4"], size: tuple[int, ...]
) -> Int32[np.ndarray, "time height width"]:
    """Returns masks of filled rectangles, smaller ones in front. Box k - 1 has the id k."""
    rows, columns = ((np.arange(side) + 0.5) / side for side in size)
    masks = np.zeros((len(boxes), *size), np.int32)
    for mask, frame in zip(masks, boxes, strict=True):
        for number in np.argsort(-area(frame), kind="stable"):
            top, bottom = np.searchsorted(rows, frame[number, 0::2])
            left, right = np.searchsorted(columns, frame[number, 1::2])
            mask[top:bottom, left:right] = number + 1
    return masks


def extents(
    masks: Integer[np.ndarray, "height width"], ids: Iterable[int]
) -> Float[np.ndarray, "ids 4"]:
    """Returns the tight box of each id's pixels."""
    corners = []
    for number in ids:
        inside = masks == number
        rows, columns = np.flatnonzero(inside.any(axis=1)), np.flatnonzero(inside.any(axis=0))
        found = (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1) if len(rows) else (0, 0, 0, 0)
        corners.append(found)
    return from_pixels(np.reshape(corners, (-1, 4)), (masks.shape[0], masks.shape[1]))
