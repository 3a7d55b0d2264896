"""Laying out a street and its traffic. The street runs along x, and our lane is at y = 0."""

from collections.abc import Callable, Iterator

import numpy as np

from savipp_pipelines.simulator import shapes
from savipp_pipelines.simulator.scene import LANE, Scene, Thing, random_look
from savipp_pipelines.simulator.shapes import Shape

_VIEW = 90  # how far the street is furnished beyond the end of the drive
_RED_LIGHT_SHARE = 0.2
_JUNCTION = (8.0, 27.0)  # along x, at a red light


def make_street(rng: np.random.Generator, seconds: float) -> Scene:
    """Returns a drive in traffic, or a wait at a red light while others cross."""
    waiting = rng.random() < _RED_LIGHT_SHARE
    speed = 0.0 if waiting else rng.uniform(3, 11)
    right_lanes, left_lanes = int(rng.integers(0, 2)), int(rng.integers(1, 3))
    # Beyond the lanes come a cycle lane and a row of parked cars.
    kerbs = (-(right_lanes + 0.5) * LANE - 3.1, (left_lanes + 0.5) * LANE + 3.1)
    street = _Street(rng, seconds, speed, _JUNCTION if waiting else None)
    for lane in range(-right_lanes, left_lanes + 1):
        street.add_lane(lane * LANE, oncoming=lane == left_lanes)
    for kerb in kerbs:
        street.add_roadside(kerb)
    if waiting:
        street.add_cross_traffic()
    weave = (rng.uniform(0, 0.6), rng.uniform(0.04, 0.12), rng.uniform(0, 2 * np.pi))
    return Scene(street.things, random_look(rng), speed, kerbs, street.junction, weave)


class _Street:
    def __init__(
        self,
        rng: np.random.Generator,
        seconds: float,
        speed: float,
        junction: tuple[float, float] | None,
    ) -> None:
        self.rng, self.seconds, self.speed, self.junction = rng, seconds, speed, junction
        self.things: list[Thing] = []

    def add_lane(self, y: float, oncoming: bool) -> None:
        """A lane's cars share one speed, so that none drives through another."""
        rng, heading = self.rng, np.pi * oncoming
        if self.junction:
            if y or rng.random() < 0.3:
                start = _JUNCTION[1] + 3 if oncoming else -30 if y else _JUNCTION[1] + 8
                self._add_row(shapes.vehicle, y, (2, 9), heading, start=start)
        elif oncoming:
            self._add_row(shapes.vehicle, y, (12, 60), heading, rng.uniform(3, 10))
        elif y:
            self._add_row(shapes.vehicle, y, (3, 20), 0, self.speed * rng.uniform(0.65, 1.4))
        elif rng.random() < 0.85:
            gap = rng.uniform(7, 20)
            closing = min(rng.uniform(-2, 2), (gap - 6) / self.seconds)
            self._add_row(shapes.vehicle, y, (6, 25), 0, self.speed - closing, start=4 + gap)

    def add_roadside(self, kerb: float) -> None:
        rng, out = self.rng, np.sign(kerb)
        with_traffic = np.pi * (out > 0)
        if rng.random() < 0.65:
            self._add_row(shapes.vehicle, kerb - out, (1.5, rng.uniform(8, 40)), with_traffic)
        if rng.random() < 0.35 and not self.junction:
            speed = rng.uniform(3, 6)
            self._add_row(shapes.cyclist, kerb - out * 2.7, (10, 40), with_traffic, speed)
        for offset, heading in ((1.1, 0), (1.9, np.pi)):
            speed = rng.uniform(0.8, 1.6)
            self._add_row(shapes.pedestrian, kerb + out * offset, (4, 70), heading, speed)
        furniture = shapes.tree if rng.random() < 0.6 else shapes.pole
        self._add_row(furniture, kerb + out * 0.4, (10, 30))
        self._add_row(shapes.building, kerb + out * rng.uniform(9, 14), (0, 7))

    def add_cross_traffic(self) -> None:
        rng = self.rng
        for make, x, gaps, speeds, side in (
            (shapes.pedestrian, 11.5, (2, 22), (0.7, 1.4), rng.choice([-1, 1])),
            (shapes.cyclist, 14.5, (8, 70), (1.5, 4), -1),
            (shapes.vehicle, 19.0, (5, 35), (1.5, 5), -1),
            (shapes.vehicle, 23.0, (5, 35), (1.5, 5), 1),
        ):
            speed = rng.uniform(*speeds)
            start = -25 - speed * self.seconds - rng.uniform(0, gaps[1])
            for shape, along in self._spaced(make, gaps, start, 25):
                self.things.append(Thing(shape, x, side * along, side * np.pi / 2, speed))

    def _add_row(
        self,
        make: Callable[[np.random.Generator], Shape],
        y: float,
        gaps: tuple[float, float],
        heading: float = 0,
        speed: float = 0,
        start: float | None = None,
    ) -> None:
        gained = (self.speed - speed * np.cos(heading)) * self.seconds
        if start is None:
            start = min(gained, 0) - 30 - self.rng.uniform(0, gaps[1])
        for shape, x in self._spaced(make, gaps, start, max(gained, 0) + _VIEW):
            reach = shape.length / 2
            if self.junction and x + reach > self.junction[0] and x - reach < self.junction[1]:
                continue
            self.things.append(Thing(shape, x, y + self.rng.uniform(-0.2, 0.2), heading, speed))

    def _spaced(
        self,
        make: Callable[[np.random.Generator], Shape],
        gaps: tuple[float, float],
        start: float,
        stop: float,
    ) -> Iterator[tuple[Shape, float]]:
        """Yields new shapes and their centres, in a row with random gaps."""
        while start < stop:
            shape = make(self.rng)
            yield shape, start + shape.length / 2
            start += shape.length + self.rng.uniform(*gaps)
