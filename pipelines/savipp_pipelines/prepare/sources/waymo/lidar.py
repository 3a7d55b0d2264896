"""From range images and their stored camera pixels to points with a depth."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Float64, Int64

from savipp_core.errors import SavippError
from savipp_core.points import Points
from savipp_pipelines.formats.waymo_sensors import LaserMount, ray_directions

MAX_CELLS = 1 << 20  # the top laser has 169,600


class Sightings(NamedTuple):
    """The cells of one range image that a camera sees, in order, and the pixel of each."""

    shape: tuple[int, int]
    cells: Int64[np.ndarray, " points"]
    rows: Int64[np.ndarray, " points"]
    columns: Int64[np.ndarray, " points"]


class Returns(NamedTuple):
    mount: LaserMount
    seen: Sightings
    ranges: Float32[np.ndarray, " points"]


def checked_shape(dims: Iterable[int], channels: int) -> tuple[int, int]:
    shape = tuple(map(int, dims))
    if len(shape) != 3 or shape[2] != channels or min(shape) < 1:
        raise SavippError(f"a LiDAR matrix has the shape {shape}, not (rows, columns, {channels})")
    if shape[0] * shape[1] > MAX_CELLS:
        raise SavippError(f"a LiDAR matrix claims {shape}, and the limit is {MAX_CELLS:,} cells")
    return shape[0], shape[1]


def sightings(shape: tuple[int, int], slots: np.ndarray, pixels: Iterable[np.ndarray]) -> Sightings:
    """From the slots (two a cell) that name our camera, and their (columns, rows)."""
    (columns, rows), cells, first = pixels, slots >> 1, np.ones(len(slots), bool)
    first[1:] = cells[1:] > cells[:-1]  # as in Waymo's toolkit, the first slot wins
    return Sightings(shape, cells[first], rows[first], columns[first])


def ranges_at(seen: Sightings, values: np.ndarray, dims: Iterable[int]) -> np.ndarray:
    if checked_shape(dims, 4) != seen.shape or len(values) != seen.shape[0] * seen.shape[1] * 4:
        raise SavippError("a range image and its camera projection differ in size")
    return values[seen.cells * 4]  # `take` would first copy all of an unaligned buffer


def camera_points(
    returns: Iterable[Returns], centre: Float64[np.ndarray, "3"], camera_size: tuple[int, int]
) -> Points:
    """Each point stays in the vehicle frame of its own instant, so no pose is needed."""
    parts = [(np.empty(0, int), np.empty(0, int), np.empty(0, np.float32))]
    for mount, seen, ranges in returns:
        if len(mount.extrinsic) != 16 or len(mount.inclinations) not in (0, seen.shape[0]):
            raise SavippError("a laser's calibration does not fit its range image")
        baseline = (mount.position - centre).astype(np.float32)[:, None]
        x, y, z = ray_directions(mount, *seen.shape).take(seen.cells, axis=1) * ranges + baseline
        parts.append((seen.rows, seen.columns, np.sqrt(x * x + y * y + z * z) * (ranges > 0)))
    rows, columns, metres = map(np.concatenate, zip(*parts, strict=True))
    return Points.in_view(rows, columns, metres, camera_size)
