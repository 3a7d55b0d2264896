"""Pasting one object in front of another, since few real clips show enough of that."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from savipp_core import boxes
from savipp_core.images import Image
from savipp_model.families.region.cropping import Box, sides
from savipp_model.families.region.tracking.motion import Motion

_SUBPIXEL_BITS = 4


class Cutout(NamedTuple):
    image: Image
    box: Box
    outline: Float[np.ndarray, "corners 2"]  # rows and columns


def cutout(
    image: Image, box: Box, points: Float[np.ndarray, "points 2"], least_fill: float
) -> Cutout | None:
    """Returns the hull of an object's points, if all of it is in view and they fill its box."""
    hull = cv2.convexHull(points.astype(np.float32))
    is_whole = box[1] >= 1 and box[3] <= image.shape[1] - 2
    if is_whole and cv2.contourArea(hull) > least_fill * boxes.area(box):
        return Cutout(image, box, hull[:, 0])
    return None


class Occluder:
    """It stands a little nearer than its target, to one side, and drifts from view to view."""

    def __init__(self, source: Cutout, random: np.random.Generator) -> None:
        self.source, self.side = source, random.choice([-1, 1])
        self.apart, self.drift = random.uniform(0.3, 1), random.normal(0, 0.08)
        self.taller, self.lower = random.uniform(0.95, 1.35), random.uniform(0.02, 0.25)

    def paste(
        self, image: Image, target: Box, step: int
    ) -> tuple[Image, Box, UInt8[np.ndarray, "height width"]]:
        """Returns a new image, and the occluder's box and opacity in it."""
        source, (target_height, target_width) = self.source, sides(target)
        scale = self.taller * target_height / sides(source.box)[0]
        height, width = scale * sides(source.box)
        apart = max(self.apart + self.drift * step, 0.25) * (target_width + width) / 2
        top = target[2] + self.lower * target_height - height
        left = (target[1] + target[3] - width) / 2 + self.side * apart
        move = Motion(np.full(2, scale), np.array([top, left]) - scale * source.box[:2])

        opacity = np.zeros(image.shape[:2], np.uint8)
        corners = (source.outline * scale + move.shift - 0.5)[:, ::-1] * 2**_SUBPIXEL_BITS
        cv2.fillConvexPoly(opacity, corners.astype(np.int32), (255,), cv2.LINE_AA, _SUBPIXEL_BITS)
        down, across = move.shift + scale / 2 - 0.5
        matrix = np.array([[scale, 0, across], [0, scale, down]])
        moved = cv2.warpAffine(source.image, matrix, opacity.shape[::-1])
        weights = opacity.astype(np.float32)
        return (
            cv2.blendLinear(moved, image, weights, 255 - weights),
            move.carry(source.box),
            opacity,
        )
