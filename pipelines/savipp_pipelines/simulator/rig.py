"""The sensors on the simulated car: Waymo's mounts, at Waymo's resolution or a small one."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np
from jaxtyping import Float32, Float64

from savipp_pipelines.formats.waymo_sensors import CAMERAS, LASERS, LaserMount

# Position in metres, yaw in degrees, and image height at the full width of 1920.
_CAMERA_MOUNTS = {
    "front": ((1.539, -0.024, 2.115), 0, 1280),
    "front_left": ((1.493, 0.091, 2.115), 44, 1280),
    "front_right": ((1.490, -0.094, 2.116), -45, 1280),
    "side_left": ((1.432, 0.111, 2.115), 89, 886),
    "side_right": ((1.428, -0.112, 2.116), -90, 886),
}
_LASER_MOUNTS = {
    "top": ((1.43, 0.0, 2.184), 148),
    "front": ((4.07, 0.0, 0.689), 0),
    "side_left": ((3.245, 1.025, 0.979), 89),
    "side_right": ((3.245, -1.025, 0.979), -92),
    "rear": ((-1.155, 0.0, 0.464), 178),
}


def pose(position: tuple[float, float, float], yaw: float) -> Float64[np.ndarray, "4 4"]:
    cos, sin = np.cos(yaw), np.sin(yaw)
    x, y, z = position
    return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, z], [0, 0, 0, 1]])


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera. Its axes are x forward, y left and z up, as Waymo's are."""

    id: int
    extrinsic: Float64[np.ndarray, "4 4"]
    height: int
    width: int
    focal: float
    centre: tuple[float, float]  # row, column

    def project(self, points: Float32[np.ndarray, "3 *n"]) -> tuple[np.ndarray, np.ndarray]:
        """Returns rows and columns of points in the camera's frame.

        Those behind it land far outside.
        """
        scale = self.focal / np.maximum(points[0], 1e-3)
        return self.centre[0] - points[2] * scale, self.centre[1] - points[1] * scale

    @cached_property
    def rays(self) -> Float32[np.ndarray, "3 pixels"]:
        """Returns unit vectors through the pixel centres, in the camera's frame."""
        rows, columns = np.mgrid[: self.height, : self.width].reshape(2, -1) + 0.5
        forward = np.full_like(rows, self.focal)
        rays = np.array([forward, self.centre[1] - columns, self.centre[0] - rows])
        return (rays / np.linalg.norm(rays, axis=0)).astype(np.float32)


@dataclass(frozen=True)
class Laser:
    id: int
    mount: LaserMount
    rows: int
    columns: int
    max_range: float


@dataclass(frozen=True)
class Rig:
    cameras: tuple[Camera, ...]
    lasers: tuple[Laser, ...]
    # Real frames owe half their bytes to channels that savipp never reads. Benchmarks need them.
    realistic_bulk: bool


@cache
def make_rig(sensors: Literal["small", "waymo"]) -> Rig:
    if sensors == "small":
        lasers = (_top_laser(24, 400), _short_laser("front", 12, 60))
        return Rig((_camera("front", 96 / 1280),), lasers, realistic_bulk=False)
    short = [_short_laser(name, 200, 600) for name in LASERS if name != "top"]
    cameras = tuple(_camera(name, 1) for name in CAMERAS)
    return Rig(cameras, (_top_laser(64, 2650), *short), realistic_bulk=True)


def _camera(name: str, scale: float) -> Camera:
    position, yaw, height = _CAMERA_MOUNTS[name]
    # The side cameras have the top of the image cut off.
    centre = ((633 - (1280 - height)) * scale, 950 * scale)
    extrinsic = pose(position, np.radians(yaw))
    size = round(height * scale), round(1920 * scale)
    return Camera(CAMERAS[name], extrinsic, *size, focal=2045 * scale, centre=centre)


def _top_laser(rows: int, columns: int) -> Laser:
    # Beams crowd towards the horizon.
    drop = np.linspace(1, 0, rows)
    inclinations = 0.044 - 0.35 * (0.55 * drop + 0.45 * drop**2)
    mount = LaserMount(_extrinsic("top"), tuple(inclinations.tolist()), (-0.306, 0.044))
    return Laser(LASERS["top"], mount, rows, columns, max_range=75)


def _short_laser(name: str, rows: int, columns: int) -> Laser:
    mount = LaserMount(_extrinsic(name), (), (-1.571, 0.524))
    return Laser(LASERS[name], mount, rows, columns, max_range=20)


def _extrinsic(laser: str) -> tuple[float, ...]:
    position, yaw = _LASER_MOUNTS[laser]
    return tuple(pose(position, np.radians(yaw)).ravel().tolist())
