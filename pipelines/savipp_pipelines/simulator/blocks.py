"""Blocks on a floor, seen from above: stand-ins for MOVi-C, D and E."""

from typing import Literal

import numpy as np

from savipp_pipelines.simulator import shapes
from savipp_pipelines.simulator.rig import Camera, pose
from savipp_pipelines.simulator.scene import Scene, Thing, random_look

# Every block moves; one or two move among still ones; the camera moves as well.
Case = Literal["moving", "still", "camera"]
SIZE = 64
_CLEARANCE = 2.1  # metres between centres
_TRIES = 200


def make_blocks(rng: np.random.Generator, case: Case, seconds: float) -> tuple[Scene, Camera]:
    # The car always drives along x, so the camera's yaw sets the direction of its motion.
    yaw = rng.uniform(0, 2 * np.pi)
    # The optical axis is level. The image lies below it, and so shows the floor only.
    camera = Camera(1, pose((0, 0, 7), yaw), SIZE, SIZE, 1.15 * SIZE, (-0.4 * SIZE, SIZE / 2))
    count = int(rng.integers(3, 6) if case == "moving" else rng.integers(4, 7))
    movers = count if case == "moving" else int(rng.integers(1, 3))
    times = np.linspace(0, seconds, 12)[:, None]
    things: list[Thing] = []
    paths: list[np.ndarray] = []
    for _ in range(_TRIES):
        ahead = rng.uniform(6.5, 12.5)
        x, y = (camera.extrinsic @ [ahead, ahead * rng.uniform(-0.36, 0.36), 0, 1])[:2]
        heading = rng.uniform(0, 2 * np.pi)
        speed = rng.uniform(0.6, 1.6) * (len(things) < movers)
        # The block passes (x, y) halfway through the video.
        path = [x, y] + (times - seconds / 2) * speed * np.array([np.cos(heading), np.sin(heading)])
        if all(np.linalg.norm(path - other, axis=1).min() > _CLEARANCE for other in paths):
            things.append(Thing(shapes.block(rng), path[0, 0], path[0, 1], heading, speed))
            paths.append(path)
        if len(things) == count:
            break
    look = random_look(rng)._replace(pavement=rng.uniform(0.3, 0.6, 3), mottle=0.35)
    return Scene(things, look, speed=rng.uniform(0.4, 1.2) * (case == "camera")), camera
