"""What things look like. Everything is a few upright cuboids."""

import colorsys
from enum import IntEnum
from typing import NamedTuple

import numpy as np

Colour = tuple[float, float, float]


class Kind(IntEnum):
    """Waymo's panoptic classes."""

    CAR = 2
    TRUCK = 3
    PEDESTRIAN = 9
    CYCLIST = 10
    POLE = 15
    BUILDING = 19
    ROAD = 20
    LANE_MARKER = 21
    SIDEWALK = 23
    VEGETATION = 24
    SKY = 25


# The kinds that get a box, and Waymo's label type for each.
LABEL_TYPES = {Kind.CAR: 1, Kind.TRUCK: 1, Kind.PEDESTRIAN: 2, Kind.CYCLIST: 4}


class Material(IntEnum):
    PLAIN = 0
    BODYWORK = 1
    CABIN = 2
    FACADE = 3
    FOLIAGE = 4


class Part(NamedTuple):
    """A cuboid in its owner's frame, which has x forward and z up from the ground."""

    x: float
    bottom: float
    size: tuple[float, float, float]  # length, width, height
    colour: Colour
    material: Material = Material.PLAIN


class Shape(NamedTuple):
    kind: Kind
    parts: tuple[Part, ...]

    @property
    def length(self) -> float:
        return 2 * max(abs(part.x) + part.size[0] / 2 for part in self.parts)


def vehicle(rng: np.random.Generator) -> Shape:
    # As on real streets, many cars are white, grey or black.
    paint = _colour(rng, (0, 0.08), (0.1, 0.95)) if rng.random() < 0.4 else _colour(rng)
    if rng.random() < 0.12:
        length, height = rng.uniform(4, 6), rng.uniform(2.4, 3.2)
        cargo = Part(-0.9, 0, (length, 2.3, height), _colour(rng, (0, 0.4)), Material.BODYWORK)
        cab = Part(length / 2, 0, (1.8, 2.1, 1.3), paint, Material.BODYWORK)
        glass = Part(length / 2, 1.3, (1.7, 2.0, 0.8), paint, Material.CABIN)
        return Shape(Kind.TRUCK, (cargo, cab, glass))
    length, width, waist = rng.uniform(3.8, 5), rng.uniform(1.7, 2), rng.uniform(0.85, 1.2)
    cabin = (length * rng.uniform(0.5, 0.75), width * 0.88, rng.uniform(0.5, 0.75))
    body = Part(0, 0, (length, width, waist), paint, Material.BODYWORK)
    return Shape(Kind.CAR, (body, Part(-length * 0.1, waist, cabin, paint, Material.CABIN)))


def pedestrian(rng: np.random.Generator) -> Shape:
    hips = rng.uniform(0.78, 0.98)
    legs = Part(0, 0, (0.5, 0.45, hips), _colour(rng, value=(0.1, 0.6)))
    return Shape(Kind.PEDESTRIAN, (legs, *_upper_body(rng, hips)))


def cyclist(rng: np.random.Generator) -> Shape:
    bicycle = Part(0, 0, (1.75, 0.3, 1), _colour(rng, value=(0.05, 0.4)))
    return Shape(Kind.CYCLIST, (bicycle, *_upper_body(rng, 0.95)))


def building(rng: np.random.Generator) -> Shape:
    size = (rng.uniform(10, 28), 12, rng.uniform(4, 18))
    walls = _colour(rng, (0, 0.4), (0.35, 0.9))
    return Shape(Kind.BUILDING, (Part(0, 0, size, walls, Material.FACADE),))


def tree(rng: np.random.Generator) -> Shape:
    height, spread = rng.uniform(2, 3), rng.uniform(1.6, 3)
    leaves = colorsys.hsv_to_rgb(rng.uniform(0.12, 0.38), 0.65, rng.uniform(0.3, 0.6))
    trunk = Part(0, 0, (0.3, 0.3, height), (0.3, 0.22, 0.15))
    crown = Part(0, height, (spread, spread, spread), leaves, Material.FOLIAGE)
    return Shape(Kind.VEGETATION, (trunk, crown))


def pole(rng: np.random.Generator) -> Shape:
    return Shape(Kind.POLE, (Part(0, 0, (0.2, 0.2, rng.uniform(3, 7)), (0.4, 0.4, 0.42)),))


def block(rng: np.random.Generator) -> Shape:
    """Returns a box, perhaps with a smaller one on top."""
    length, width, height = rng.uniform(1.1, 2.2, 3)
    material = Material.FOLIAGE if rng.random() < 0.3 else Material.PLAIN
    base = Part(0, 0, (length, width, height * 0.8), _colour(rng), material)
    cap = Part(0, height * 0.8, (length * 0.6, width * 0.6, 0.5), _colour(rng))
    return Shape(Kind.CAR, (base, cap) if rng.random() < 0.3 else (base,))


def _upper_body(rng: np.random.Generator, hips: float) -> tuple[Part, Part]:
    skin = colorsys.hsv_to_rgb(0.07, rng.uniform(0.3, 0.6), rng.uniform(0.3, 0.95))
    torso = Part(0, hips, (0.45, 0.65, 0.65), _colour(rng))
    return torso, Part(0, hips + 0.65, (0.25, 0.25, 0.25), skin)


def _colour(
    rng: np.random.Generator,
    saturation: tuple[float, float] = (0.4, 0.95),
    value: tuple[float, float] = (0.35, 0.95),
) -> Colour:
    return colorsys.hsv_to_rgb(rng.random(), rng.uniform(*saturation), rng.uniform(*value))
