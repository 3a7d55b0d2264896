"""Boxes are (ymin, xmin, ymax, xmax) as fractions of the frame, and all zero where absent."""

import numpy as np
from jaxtyping import Bool, Float

Boxes = Float[np.ndarray, "*boxes 4"]


def area(boxes: Boxes) -> Float[np.ndarray, " *boxes"]:
    sides = np.maximum(boxes[..., 2:] - boxes[..., :2], 0)
    return sides[..., 0] * sides[..., 1]


def is_present(boxes: Boxes) -> Bool[np.ndarray, " *boxes"]:
    return area(boxes) > 0


def centre(boxes: Boxes) -> Float[np.ndarray, "*boxes 2"]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def clip_to_frame(boxes: Boxes) -> Boxes:
    """Cut boxes at the frame's edges, and make those with nothing left absent."""
    clipped = np.clip(boxes, 0, 1)
    return np.where(is_present(clipped)[..., None], clipped, 0).astype(np.float32)


def from_pixels(corners: Boxes, size: tuple[int, int]) -> Boxes:
    """Boxes from (left, top, right, bottom) in the pixels of a (height, width) frame."""
    return clip_to_frame(np.asarray(corners, float)[..., [1, 0, 3, 2]] / np.tile(size, 2))


def to_pixels(boxes: Boxes, size: tuple[int, int]) -> Boxes:
    """The inverse of `from_pixels`."""
    return (boxes * np.tile(size, 2))[..., [1, 0, 3, 2]]


def iou(first: Boxes, second: Boxes) -> Float[np.ndarray, " *boxes"]:
    """Intersection over union, which is 0 if either box is absent."""
    low = np.maximum(first[..., :2], second[..., :2])
    high = np.minimum(first[..., 2:], second[..., 2:])
    shared = area(np.concatenate([low, high], axis=-1))
    union = area(first) + area(second) - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)
