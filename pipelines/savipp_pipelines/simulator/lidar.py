"""One sweep of a spinning LiDAR, with its two returns and their camera pixels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int, UInt16

from savipp_pipelines.formats.waymo_sensors import LASERS, ray_directions
from savipp_pipelines.simulator.raycast import Cuboids, World, cast, rotate
from savipp_pipelines.simulator.rig import Camera, Laser, pose
from savipp_pipelines.simulator.scene import Scene
from savipp_pipelines.simulator.shapes import Material

NO_RETURN = -1
_RANGE_STEP = 0.005  # metres


class Return(NamedTuple):
    ranges: Float32[np.ndarray, "rows columns"]
    projection: UInt16[np.ndarray, "rows columns 6"]  # camera, column, row; twice


def sweep(
    scene: Scene,
    world: World,
    seconds: float,
    laser: Laser,
    cameras: Sequence[Camera],
    rng: np.random.Generator,
) -> tuple[Return, Return]:
    x, y, z = laser.mount.position
    cuboids = world.at(seconds).seen_from(scene.vehicle_pose(seconds) @ pose((x, y, 0), 0))
    cuboids.centre[2] -= z
    rays = ray_directions(laser.mount, laser.rows, laser.columns)
    grid = rays.reshape(3, laser.rows, laser.columns)
    hits = cast(grid, cuboids, _bounds(cuboids, laser), z)

    # Glass and leaves lose many returns, and any surface loses a few. The ground comes last.
    porous = np.isin(world.material, (Material.CABIN, Material.FOLIAGE))
    loss = np.append(np.where(porous, 0.3, 0.08), 0.08)[hits.cuboid]
    probability = rng.random(len(loss), np.float32)
    seen = (hits.distance < laser.max_range) & (probability > loss)
    if laser.id != LASERS["top"]:
        seen &= _outward(laser, rays) & (
            probability > 0.8
        )  # real short-range images are nearly empty
    first = np.where(seen, np.round(hits.distance / _RANGE_STEP) * _RANGE_STEP, NO_RETURN)
    # A beam that grazes an edge also hears what its neighbour hits further back.
    behind = np.roll(first, 1)
    second = np.where(seen & (behind > first + 2) & (probability > 0.5), behind, NO_RETURN)
    return _with_pixels(first, rays, laser, cameras), _with_pixels(second, rays, laser, cameras)


def _outward(laser: Laser, rays: Float32[np.ndarray, "3 cells"]) -> np.ndarray:
    """Returns the half of a bumper laser's sweep that the car itself does not block."""
    return rays[0] * laser.mount.extrinsic[0] + rays[1] * laser.mount.extrinsic[4] > 0


def _bounds(cuboids: Cuboids, laser: Laser) -> Int[np.ndarray, "4 cuboids"]:
    x, y, z = cuboids.corners()
    bearing = np.arctan2(cuboids.centre[1], cuboids.centre[0])
    turn = (np.arctan2(y, x) - bearing + np.pi) % (2 * np.pi) - np.pi
    columns = (np.pi - bearing - turn) / (2 * np.pi) * laser.columns
    left = np.floor(columns.min(axis=0))
    width = np.ceil(columns.max(axis=0)) - left
    left %= laser.columns

    outside = np.maximum(np.abs(rotate(cuboids.centre, -cuboids.yaw)) - cuboids.half, 0)
    nearest, farthest = np.hypot(outside[0], outside[1]), np.hypot(x, y).max(axis=0)
    depression = -np.array([np.arctan2(z, nearest), np.arctan2(z, farthest)])
    beams = -laser.mount.row_inclinations(laser.rows)
    top = np.searchsorted(beams, depression.min(axis=(0, 1)))
    bottom = np.searchsorted(beams, depression.max(axis=(0, 1)))
    return np.array([top, left, bottom, left + width], int) * (nearest < laser.max_range)


def _with_pixels(
    ranges: Float32[np.ndarray, " cells"],
    rays: Float32[np.ndarray, "3 cells"],
    laser: Laser,
    cameras: Sequence[Camera],
) -> Return:
    cells = np.flatnonzero(ranges > 0)
    offsets = rays.take(cells, axis=1) * ranges[cells]
    projection = np.zeros((len(ranges), 2, 3), np.uint16)
    # Camera 1 takes a point's first slot, so go backwards and push earlier entries along.
    for camera in reversed(cameras):
        baseline = (laser.mount.position - camera.extrinsic[:3, 3]).astype(np.float32)
        yaw = np.float32(np.arctan2(camera.extrinsic[1, 0], camera.extrinsic[0, 0]))
        points = rotate(offsets + baseline[:, None], -yaw)
        rows, columns = camera.project(points)
        inside = (rows >= 0) & (rows < camera.height) & (columns >= 0) & (columns < camera.width)
        inside &= points[0] > 0.1
        seen = cells[inside]
        projection[seen, 1] = projection[seen, 0]
        projection[seen, 0, 0] = camera.id
        projection[seen, 0, 1] = columns[inside]
        projection[seen, 0, 2] = rows[inside]
    shape = (laser.rows, laser.columns)
    return Return(ranges.reshape(shape), projection.reshape(*shape, 6))
