"""Pasting objects into frames, since few real clips show enough crossing, hiding and returning."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Float32

from savipp_core import boxes
from savipp_core.images import Image
from savipp_model.families.region.cropping import Box, sides
from savipp_model.families.region.training.figures import Layer

Looks = Callable[[int], Layer]  # an object's, at each step of an episode
Opacity = Float32[np.ndarray, "height width"]


def cutout(
    image: Image, box: Box, points: Float[np.ndarray, "points 2"], least_fill: float
) -> Looks | None:
    """Returns the hull of a real object's points, if all of it is in view and they fill its box."""
    hull = cv2.convexHull(points[:, ::-1].astype(np.float32))
    is_whole = box[1] >= 1 and box[3] <= image.shape[1] - 2
    if not (is_whole and cv2.contourArea(hull) > least_fill * boxes.area(box)):
        return None
    opacity = cv2.fillConvexPoly(np.zeros(image.shape[:2], np.uint8), hull.astype(np.int32), (1,))
    left, top, width, height = cv2.boundingRect(opacity)
    window = np.s_[top : top + height, left : left + width]
    layer = np.dstack([image[window], opacity[window]]) * opacity[window][..., None]
    return lambda _: layer.astype(np.float32)


def box_of(layer: Layer, height: float, bottom: float, middle: float) -> Box:
    half = height * layer.shape[1] / layer.shape[0] / 2
    return np.array([bottom - height, middle - half, bottom, middle + half])


def paste_into(image: Image, layer: Layer, box: Box) -> Opacity:
    """Draws the layer over the image, and returns its opacity there."""
    opacity = np.zeros(image.shape[:2], np.float32)
    corner, (height, width) = np.rint(box[:2]).astype(int), np.maximum(np.rint(sides(box)), 1)
    low, high = (
        np.clip(p, 0, opacity.shape).astype(int)
        for p in (corner, corner + np.array([height, width]))
    )
    if (high > low).all():
        how = cv2.INTER_AREA if height < len(layer) else cv2.INTER_LINEAR
        scaled = cv2.resize(layer, (int(width), int(height)), interpolation=how)
        part, window = (
            scaled[*map(slice, low - corner, high - corner)],
            tuple(map(slice, low, high)),
        )
        image[window] = np.minimum(image[window] * (1 - part[..., 3:]) + part[..., :3], 255)
        opacity[window] = part[..., 3]
    return opacity


class Bystander(NamedTuple):
    """An object that keeps beside the episode's own, or crosses it, in front or behind."""

    looks: Looks
    in_front: bool
    taller: float  # times the other's height
    lower: float  # in the difference of their heights, which perspective shares out
    apart: float  # at step 0, where 1 has their boxes touch
    drift: float  # of that, in each step

    @staticmethod
    def drawn(
        looks: Looks, may_be_behind: bool, steps: int, random: np.random.Generator
    ) -> "Bystander":
        in_front = not may_be_behind or random.random() < 0.6
        taller = np.exp(abs(random.normal(0, random.choice([0.15, 0.7]))) * (1 if in_front else -1))
        side, drift = random.choice([-1, 1]), random.normal(0, 0.1)
        apart = side * random.uniform(0.35, 1.3)
        if random.random() < 0.5:
            drift = side * random.uniform(0.3, 0.8)
            apart = -drift * (steps * random.random() ** 1.5 - 0.7)
        return Bystander(
            looks,
            in_front,
            min(taller, 4) * random.uniform(0.9, 1.1),
            random.uniform(0.6, 1),
            apart,
            drift,
        )

    def beside(self, other: Box, step: int) -> tuple[Layer, Box]:
        layer, (height, width) = self.looks(step), sides(other)
        bottom = other[2] + height * (self.lower * (self.taller - 1) + 0.1 * (self.in_front - 0.5))
        box = box_of(layer, height * self.taller, bottom, (other[1] + other[3]) / 2)
        box[1::2] += (self.apart + self.drift * step) * (width + sides(box)[1]) / 2
        return layer, box
