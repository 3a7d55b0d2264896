"""A scene: things that move at a steady speed, the light, and the path of the car."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64

from savipp_pipelines.simulator.rig import pose
from savipp_pipelines.simulator.shapes import Shape

LANE = 3.4  # metres


class Thing(NamedTuple):
    shape: Shape
    x: float
    y: float
    heading: float = 0
    speed: float = 0


class Look(NamedTuple):
    sky: Float64[np.ndarray, "3"]
    asphalt: Float64[np.ndarray, "3"]
    pavement: Float64[np.ndarray, "3"]
    light: Float64[np.ndarray, "3"]
    sun: Float64[np.ndarray, "3"]
    mottle: float = 0.12  # the contrast of the ground's texture


@dataclass(frozen=True)
class Scene:
    things: Sequence[Thing]
    look: Look
    speed: float  # the car's, along x
    kerbs: tuple[float, float] = (0, 0)  # y of the right and the left one
    junction: tuple[float, float] | None = None
    weave: tuple[float, float, float] = (0, 0, 0)  # metres, radians per metre, phase

    def vehicle_pose(self, seconds: float) -> Float64[np.ndarray, "4 4"]:
        x = self.speed * seconds
        amplitude, rate, phase = self.weave
        yaw = np.arctan(amplitude * rate * np.cos(rate * x + phase))
        return pose((x, amplitude * np.sin(rate * x + phase), 0), yaw)


def random_look(rng: np.random.Generator) -> Look:
    cloud, warmth, bearing = rng.random(), rng.uniform(-0.06, 0.14), rng.uniform(0, 2 * np.pi)
    sun = np.array([np.cos(bearing), np.sin(bearing), rng.uniform(0.4, 1.5)])
    return Look(
        sky=np.array([0.35, 0.55, 0.9]) * (1 - cloud) + np.array([0.72, 0.74, 0.78]) * cloud,
        asphalt=rng.uniform(0.22, 0.45) + rng.uniform(-0.015, 0.015, 3),
        pavement=rng.uniform(0.45, 0.65) + rng.uniform(-0.04, 0.04, 3),
        light=rng.uniform(0.7, 1.15) * np.array([1 + warmth, 1, 1 - warmth]),
        sun=sun / np.linalg.norm(sun),
    )
