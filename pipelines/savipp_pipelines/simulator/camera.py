"""Rendering one camera's image with the truth about what it sees."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Float64, Int

from savipp_core.images import Image
from savipp_pipelines.simulator.raycast import GROUND, Cuboids, Hits, World, cast, rotate
from savipp_pipelines.simulator.rig import Camera
from savipp_pipelines.simulator.scene import LANE, Scene
from savipp_pipelines.simulator.shapes import LABEL_TYPES, Kind, Material

Vectors = Float32[np.ndarray, "3 pixels"]
_HAZE = np.array([[0.8], [0.83], [0.87]], np.float32)


class Rendering(NamedTuple):
    image: Image
    hits: Hits
    kinds: Int[np.ndarray, "height width"]
    objects: Int[np.ndarray, "height width"]  # 1 + which labelled thing, or 0


def render(
    scene: Scene, world: World, seconds: float, camera: Camera, rng: np.random.Generator
) -> Rendering:
    pose = scene.vehicle_pose(seconds) @ camera.extrinsic
    yaw = np.float32(np.arctan2(pose[1, 0], pose[0, 0]))
    cuboids = world.at(seconds).seen_from(pose)
    grid = camera.rays.reshape(3, camera.height, camera.width)
    hits = cast(grid, cuboids, _bounds(cuboids, camera), pose[2, 3])

    points = camera.rays * np.minimum(hits.distance, 1000)
    colour, kinds = _ground(scene, rotate(points, yaw) + pose[:3, 3:].astype(np.float32))
    solid = np.flatnonzero(hits.cuboid != GROUND)
    sun = rotate(scene.look.sun, -yaw)
    colour[:, solid] = _surfaces(world, cuboids, hits.cuboid[solid], points[:, solid], sun)
    colour += (_HAZE - colour) * (1 - np.exp(-hits.distance / 400))
    blue = np.where(np.isinf(hits.distance), np.clip(camera.rays[2] * 5, 0, 1), 0)
    colour += (_column(scene.look.sky) - colour) * blue
    grain = rng.random(colour.shape[1], np.float32) * 14 - 7
    pixels = np.clip(colour * _column(scene.look.light * 255) + grain, 0, 255).astype(np.uint8)
    image = np.ascontiguousarray(pixels.T).reshape(camera.height, camera.width, 3)
    things = world.owner[hits.cuboid[solid]]
    kinds[np.isinf(hits.distance)] = Kind.SKY
    kinds[solid] = world.kinds[things]
    objects = np.zeros_like(kinds)
    objects[solid] = (things + 1) * np.isin(world.kinds, list(LABEL_TYPES))[things]
    return Rendering(image, hits, kinds.reshape(grid.shape[1:]), objects.reshape(grid.shape[1:]))


def visible_boxes(view: Rendering) -> dict[int, tuple[int, int, int, int]]:
    """Returns each thing's left, top, right and bottom.

    Tight on the visible part, like Waymo's labels.
    """
    rows, columns = np.nonzero(view.objects)
    things = view.objects[rows, columns] - 1
    low = np.full((2, view.objects.max()), max(view.objects.shape))
    high = np.zeros_like(low)
    for axis, position in enumerate((columns, rows)):
        np.minimum.at(low[axis], things, position)
        np.maximum.at(high[axis], things, position + 1)
    corners = np.concatenate([low, high]).T
    return {int(i): tuple(corners[i].tolist()) for i in np.flatnonzero(high[0])}


def backward_flow(
    view: Rendering, scene: Scene, world: World, seconds: float, period: float, camera: Camera
) -> Float64[np.ndarray, "height width 2"]:
    """Returns how far, in rows and columns, each pixel's surface moved since the last frame."""
    now, before = (scene.vehicle_pose(t) @ camera.extrinsic for t in (seconds, seconds - period))
    seen = camera.rays * view.hits.distance
    velocity = np.append(world.velocity, np.zeros((3, 1)), axis=1)  # the ground comes last
    earlier = now[:3, :3] @ seen + now[:3, 3:] - velocity[:, view.hits.cuboid] * period
    moved = np.subtract(
        camera.project(seen), camera.project(before[:3, :3].T @ (earlier - before[:3, 3:]))
    )
    return moved.T.reshape(camera.height, camera.width, 2)


def _bounds(cuboids: Cuboids, camera: Camera) -> Int[np.ndarray, "4 cuboids"]:
    corners = cuboids.corners()
    projected = np.array(camera.project(corners))
    size = np.array([[camera.height], [camera.width]])
    low = np.clip(np.floor(projected.min(axis=1)), 0, size)
    high = np.clip(np.ceil(projected.max(axis=1)), 0, size)
    return np.concatenate([low, high]).astype(int) * (corners[0].max(axis=0) > 0)


def _ground(scene: Scene, points: Vectors) -> tuple[Vectors, Int[np.ndarray, " pixels"]]:
    x, y, _ = points
    road = (y > scene.kerbs[0]) & (y < scene.kerbs[1])
    dashes = (np.abs(_fraction(y / LANE) - 0.5) < 0.022) & (_fraction(x / 7) < 0.45)
    paint = dashes & (y > scene.kerbs[0] + 1) & (y < scene.kerbs[1] - 1)
    if scene.junction:
        crossing = (x > scene.junction[0] + 7) & (x < scene.junction[1] - 1)
        zebra = road & (np.abs(x - scene.junction[0] - 3.5) < 1.5) & (_fraction(y) < 0.5)
        road, paint = road | crossing, (paint & ~crossing) | zebra
    palette = np.array([scene.look.pavement, scene.look.asphalt, (0.85, 0.85, 0.8)], np.float32).T
    surface = np.where(paint, 2, road)
    colour = palette.take(surface, axis=1) * (1 + scene.look.mottle * (_speckle(x / 2, y) - 0.5))
    return colour, np.array([Kind.SIDEWALK, Kind.ROAD, Kind.LANE_MARKER])[surface]


def _surfaces(
    world: World,
    cuboids: Cuboids,
    which: Int[np.ndarray, " pixels"],
    points: Vectors,
    sun: Float64[np.ndarray, "3"],
) -> Vectors:
    """Returns lit colours of points on cuboids, darker for windows, tyres and leaves."""
    local = rotate(points - cuboids.centre.take(which, axis=1), -cuboids.yaw[which])
    x, y, z = local / cuboids.half.take(which, axis=1)
    top, end = z > 0.999, np.abs(x) > np.abs(y)
    sun_x, sun_y, sun_z = rotate(np.outer(sun, np.ones_like(cuboids.yaw)), -cuboids.yaw)
    facing = np.where(end, np.sign(x) * sun_x[which], np.sign(y) * sun_y[which])
    shade = 0.62 + 0.45 * np.maximum(np.where(top, sun_z[which], facing), -0.2)

    material, across = world.material[which], np.abs(np.where(end, y, x))
    along, height = np.where(end, local[1], local[0]), local[2] + cuboids.half[2, which]
    window = (_fraction(along / 3) < 0.5) & (np.abs(_fraction(height / 3) - 0.55) < 0.22)
    tyre = (height < 0.28) | ((height < 0.62) & ~end & (np.abs(across - 0.6) < 0.15))
    glass = ~top & (z < 0.7) & (across < 0.88)
    dark = (material == Material.BODYWORK) & tyre | (material == Material.CABIN) & glass
    shade *= np.where((material == Material.FACADE) & window, 0.55, 1)
    shade *= np.where(material == Material.FOLIAGE, 0.6 + 0.7 * _speckle(along * 3, height * 3), 1)
    colour = world.colour.take(which, axis=1)
    return np.where(dark, colour * 0.1 + 0.07, colour) * shade.astype(np.float32)


def _speckle(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Returns a fixed pseudo-random value in 0..1 for each unit square."""
    mixed = np.floor(u).astype(np.int32) * 7919 ^ np.floor(v).astype(np.int32) * 104729
    return (mixed >> 3 & 63).astype(np.float32) / 63


def _fraction(values: np.ndarray) -> np.ndarray:
    return values - np.floor(values)


def _column(values: Float64[np.ndarray, "3"]) -> Float32[np.ndarray, "3 1"]:
    return values.astype(np.float32)[:, None]
