"""Casting a grid of rays against upright cuboids and the ground."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Float64, Int

from savipp_pipelines.simulator.scene import Thing

GROUND = -1  # also what a ray that hits nothing reports, at an infinite distance
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)), np.float32).T


class Cuboids(NamedTuple):
    centre: Float32[np.ndarray, "3 cuboids"]
    half: Float32[np.ndarray, "3 cuboids"]
    yaw: Float32[np.ndarray, " cuboids"]

    def seen_from(self, pose: Float64[np.ndarray, "4 4"]) -> "Cuboids":
        """Returns the same cuboids in the frame of an upright sensor."""
        yaw = np.arctan2(pose[1, 0], pose[0, 0])
        centre = rotate(self.centre - pose[:3, 3:], -yaw).astype(np.float32)
        return Cuboids(centre, self.half, (self.yaw - yaw).astype(np.float32))

    def corners(self) -> Float32[np.ndarray, "3 8 cuboids"]:
        return self.centre[:, None] + rotate(_CORNERS[..., None] * self.half[:, None], self.yaw)


class World:
    """A scene's things, flattened into arrays with one entry a cuboid."""

    def __init__(self, things: Sequence[Thing]) -> None:
        owned = [(i, thing, part) for i, thing in enumerate(things) for part in thing.shape.parts]
        self.kinds = np.array([thing.shape.kind for thing in things])
        self.owner = np.array([i for i, _, _ in owned])
        self.colour = np.array([part.colour for _, _, part in owned], np.float32).T
        self.material = np.array([part.material for _, _, part in owned])
        self._half = np.array([part.size for _, _, part in owned], np.float32).T / 2
        self._yaw = np.array([thing.heading for _, thing, _ in owned])
        forward = np.array([np.cos(self._yaw), np.sin(self._yaw), 0 * self._yaw])
        self.velocity = forward * [thing.speed for _, thing, _ in owned]
        feet = np.array([(t.x, t.y, p.bottom + p.size[2] / 2) for _, t, p in owned]).T
        self._centre = feet + forward * [part.x for _, _, part in owned]

    def at(self, seconds: float) -> Cuboids:
        return Cuboids(self._centre + self.velocity * seconds, self._half, self._yaw)


class Hits(NamedTuple):
    distance: Float32[np.ndarray, " rays"]
    cuboid: Int[np.ndarray, " rays"]


def rotate(vectors: np.ndarray, yaw: np.ndarray | np.floating) -> np.ndarray:
    """Turns (3, ...) vectors about the vertical."""
    x, y, z = vectors
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([cos * x - sin * y, sin * x + cos * y, z])


def cast(
    rays: Float32[np.ndarray, "3 rows columns"],
    cuboids: Cuboids,
    bounds: Int[np.ndarray, "4 cuboids"],
    sensor_height: float,
) -> Hits:
    """Returns the first hit of each ray from the origin.

    A cuboid is tried only against the rays inside its `bounds`: top, left, bottom and right, the
    last two exclusive. Columns wrap around, as a spinning sensor's do.
    """
    columns = rays.shape[2]
    flat = rays.reshape(3, -1)
    top, left, bottom, right = bounds
    widths = np.maximum(right - left, 0)
    line_owner, line_row = _ranges(top, np.where(widths > 0, np.maximum(bottom - top, 0), 0))
    line, column = _ranges(left[line_owner], widths[line_owner])
    ray = (line_row * columns)[line] + np.where(column < columns, column, column - columns)
    pairs = np.bincount(line_owner, widths[line_owner], len(top)).astype(int)

    def each(values: np.ndarray) -> np.ndarray:
        return np.repeat(values, pairs, axis=-1)

    # The slab test, in each cuboid's own frame.
    x, y, z = flat.take(ray, axis=1)
    cos, sin = each(np.cos(cuboids.yaw)), each(np.sin(cuboids.yaw))
    centre = rotate(cuboids.centre, -cuboids.yaw)
    with np.errstate(divide="ignore", invalid="ignore"):
        inverse = 1 / np.array([cos * x + sin * y, cos * y - sin * x, z])
        middle, reach = each(centre) * inverse, each(cuboids.half) * np.abs(inverse)
        enter, leave = (middle - reach).max(axis=0), (middle + reach).min(axis=0)
        distance = np.where(flat[2] < 0, np.float32(-sensor_height) / flat[2], np.inf)
    hit = np.flatnonzero((enter <= leave) & (enter > 0))
    ray, enter, owner = ray[hit], enter[hit], line_owner[line[hit]]
    np.minimum.at(distance, ray, enter)
    first = enter == distance[ray]
    cuboid = np.full(len(distance), GROUND)
    cuboid[ray[first]] = owner[first]
    return Hits(distance, cuboid)


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns several ranges joined: for each value, which range it is from, and the value."""
    offsets = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return np.repeat(np.arange(len(starts)), lengths), np.arange(len(offsets)) + offsets
