"""Waymo's names for sensors and classes, and the direction of each range-image cell."""

import functools
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float32, Float64

from savipp_pipelines.formats import waymo_pb2

CAMERAS = {"front": 1, "front_left": 2, "front_right": 3, "side_left": 4, "side_right": 5}
LASERS = {"top": 1, "front": 2, "side_left": 3, "side_right": 4, "rear": 5}
CLASSES = {0: "unknown", 1: "vehicle", 2: "pedestrian", 3: "sign", 4: "cyclist"}


@dataclass(frozen=True)
class LaserMount:
    extrinsic: tuple[float, ...]  # laser to vehicle, 4x4, row-major
    inclinations: tuple[float, ...]  # lowest beam first; empty if evenly spaced
    inclination_range: tuple[float, float]

    @staticmethod
    def of(calibration: waymo_pb2.LaserCalibration) -> "LaserMount":
        return LaserMount(
            tuple(calibration.extrinsic.transform),
            tuple(calibration.beam_inclinations),
            (calibration.beam_inclination_min, calibration.beam_inclination_max),
        )

    @property
    def position(self) -> Float64[np.ndarray, "3"]:
        return np.array(self.extrinsic[3:12:4])

    def row_inclinations(self, rows: int) -> Float64[np.ndarray, " rows"]:
        """Row 0 is the highest beam."""
        if self.inclinations:
            return np.array(self.inclinations[::-1])
        low, high = self.inclination_range
        return high - (np.arange(rows) + 0.5) / rows * (high - low)


@functools.lru_cache(maxsize=8)  # a segment's five lasers keep their calibration
def ray_directions(mount: LaserMount, rows: int, columns: int) -> Float32[np.ndarray, "3 cells"]:
    """Returns unit vectors in the vehicle frame, for a range image's cells, row by row."""
    rotation = np.reshape(mount.extrinsic, (4, 4))[:3, :3]
    yaw = np.arctan2(rotation[1, 0], rotation[0, 0])
    azimuth = np.pi - (np.arange(columns) + 0.5) / columns * 2 * np.pi - yaw
    inclination = mount.row_inclinations(rows)[:, None]
    x, y = np.cos(inclination) * np.cos(azimuth), np.cos(inclination) * np.sin(azimuth)
    z = np.sin(inclination)
    return np.array([(a * x + b * y + c * z).ravel() for a, b, c in rotation], np.float32)
