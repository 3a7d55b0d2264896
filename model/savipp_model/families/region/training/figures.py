"""Drawn figures to paste into frames: people who walk, and creatures of any shape.

A few drives show little but cars. These give other outlines and colours without limit, and their
masks are known exactly.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Float32

from savipp_core.images import Image

Layer = Float32[np.ndarray, "rows columns 4"]  # colours in 0..255 times opacity, and opacity

_CANVAS = 192
_UNIT = 120  # pixels to a person's height
_SUBPIXELS = 4  # bits


class Limb(NamedTuple):
    """A tapered stroke that starts where its parent ends. Lengths are in heights of a person."""

    parent: int  # -1 for the figure's centre
    length: float
    widths: tuple[float, float]
    angle: float  # from straight down
    paint: int
    swing: float = 0  # of the angle, over a stride
    phase: float = 0
    offset: float = 0  # to the side, from the parent's end


class Figure:
    def __init__(self, picture: Image, random: np.random.Generator, is_person: bool) -> None:
        """Its surfaces take their texture from the picture."""
        self._limbs = list(_person(random) if is_person else _creature(random))
        self._paints = [_paint(picture, random, is_person) for _ in range(6)]
        if is_person:
            self._paints[_SKIN] = _paint(picture, random, True, np.array([1, 0.75, 0.6]))
        self._phases = random.uniform(0, 7) + random.uniform(0.5, 2.5) * np.arange(64)
        self._leans = random.normal(0, 0.04 if is_person else 0.15, 64)
        self._facing = random.choice([-1, 1])

    def at(self, step: int) -> Layer:
        """Returns its pose at that step, cropped to its box."""
        layer, ends = np.zeros((_CANVAS, _CANVAS, 4), np.float32), {-1: np.zeros(2)}
        for number, limb in enumerate(self._limbs):
            swing = limb.swing * np.sin(self._phases[step % 64] + limb.phase)
            angle = limb.angle + swing + self._leans[step % 64]
            start = ends[limb.parent] + (0, limb.offset)
            ends[number] = start + limb.length * np.array([np.cos(angle), np.sin(angle)])
            stroke = _stroke(start, ends[number], limb.widths)
            left, top, width, height = cv2.boundingRect(stroke)
            if width:
                window = np.s_[top : top + height, left : left + width]
                opacity = stroke[window][..., None] / np.float32(255)
                rounded = cv2.blur(opacity, (7, 7))[..., None]  # it is darker towards its outline
                colours = self._paints[limb.paint][:height, :width] * (0.7 + 0.3 * rounded)
                layer[window] += opacity * (
                    np.dstack([colours, np.ones_like(opacity)]) - layer[window]
                )
        left, top, width, height = cv2.boundingRect((layer[..., 3] > 0.3).view(np.uint8))
        return layer[top : top + height, left : left + width][:, :: self._facing]


_SKIN, _SHIRT, _TROUSERS, _HAIR, _SHOES, _BAG = range(6)


def _person(random: np.random.Generator) -> Iterator[Limb]:
    """Yields the limbs from back to front, seen from anywhere between the front and the side."""
    side = random.random()
    stride, bulk = side * random.uniform(0.05, 0.5) + 0.03, random.uniform(0.8, 1.2)
    across, chest = (1 - side) * bulk, bulk * (0.19 - 0.06 * side)
    sleeve, shin = (random.choice([cloth, cloth, _SKIN]) for cloth in (_SHIRT, _TROUSERS))
    yield Limb(-1, 0.24, (0.75 * chest, 0.75 * chest), np.pi, _SHIRT)
    for number, sign in ((1, -1), (4, 1)):
        phase = sign * np.pi / 2
        yield Limb(-1, 0.27, (0.1 * bulk, 0.07), 0, _TROUSERS, stride, phase, sign * across / 22)
        yield Limb(number, 0.26, (0.07, 0.045), -stride / 2, shin, 1.2 * stride, phase - 0.7)
        yield Limb(number + 1, 0.07 * side, (0.045, 0.04), np.pi / 2, _SHOES)
    yield Limb(
        0,
        random.choice([0.14, 0.18, 0.2, 0.36]),
        (chest, chest * random.uniform(0.8, 1.1)),
        0,
        _SHIRT,
    )
    for number, sign in ((8, -1), (10, 1)):
        phase, bent = -sign * np.pi / 2, abs(random.normal(0, 0.7))
        yield Limb(
            0, 0.15, (0.065, 0.055), sign * across / 6, _SHIRT, stride, phase, sign * across / 10
        )
        yield Limb(number, 0.17, (0.05, 0.035), bent * side, sleeve, stride, phase)
    yield Limb(0, 0.14, (0.05, 0.05), np.pi, _SKIN)
    yield Limb(12, 0.03, (0.1, 0.1), np.pi, _SKIN, offset=0.01 * side)
    yield Limb(13, random.choice([0, 0.03, 0.12]), (0.1, 0.08), 0, _HAIR, offset=-0.025 * side)
    if random.random() < 0.3:
        yield Limb(random.choice([0, 11]), 0.14, (0.11, 0.13), 0, _BAG, offset=-0.07)


def _creature(random: np.random.Generator) -> Iterator[Limb]:
    girth, paints = random.uniform(0.2, 0.6), random.integers(1, 5)
    yield Limb(
        -1,
        random.uniform(0.1, 0.45),
        (girth, girth * random.uniform(0.5, 1)),
        random.normal(1.5, 0.7),
        0,
    )
    for number in range(1, random.integers(3, 9)):
        width = girth * random.uniform(0.15, 0.7)
        yield Limb(
            parent=int(random.integers(-1, min(number, 3))),
            length=random.uniform(0.15, 0.4),
            widths=(width, width * random.uniform(0.4, 1.2)),
            angle=random.uniform(0, 2 * np.pi),
            paint=int(random.integers(paints)),
            swing=random.uniform(0, 0.5),
            phase=random.uniform(0, 7),
        )


def _stroke(
    start: Float[np.ndarray, "2"], end: Float[np.ndarray, "2"], widths: tuple[float, float]
) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1) / 2
    points = np.vstack([start + widths[0] * circle, end + widths[1] * circle])
    corners = (points[:, ::-1] * _UNIT + _CANVAS / 2) * 2**_SUBPIXELS
    hull, canvas = cv2.convexHull(corners.astype(np.int32)), np.zeros((_CANVAS,) * 2, np.uint8)
    return cv2.fillConvexPoly(canvas, hull, (255,), cv2.LINE_AA, _SUBPIXELS)


def _paint(
    picture: Image, random: np.random.Generator, is_cloth: bool, hue: np.ndarray | None = None
) -> Float32[np.ndarray, "canvas canvas 3"]:
    """Returns a colour, mostly a dull one, with the light and shade of a part of the picture."""
    side = int(min(picture.shape[:2]) * random.uniform(0.2, 1))
    top, left = (random.integers(length - side + 1) for length in picture.shape[:2])
    part = cv2.resize(picture[top : top + side + 1, left : left + side + 1], (_CANVAS,) * 2)
    light = np.log(part.astype(np.float32) + 16)
    light = (light - light.mean()) * random.uniform(0.1, 0.6 if is_cloth else 1.2)
    if random.random() < 0.12:
        light += 0.6 * np.sin(np.arange(_CANVAS) * random.uniform(0.5, 1.5))[:, None, None]
    if hue is None:
        hue = np.exp(random.normal(0, random.choice([0.05, 0.2, 0.6]), 3))
    brightness = np.exp(random.uniform(np.log(28), np.log(250)))
    return np.minimum(np.exp(light) * np.float32(brightness * hue / hue.max()), 255)
