"""A made-up drive in nuScenes' layout, whose geometry can be worked out on paper."""

import json
from collections import defaultdict

import numpy as np
import PIL.Image

STILL = [1, 0, 0, 0]
AHEAD = [0.5, -0.5, 0.5, -0.5]  # turns a camera's z to the car's x, and its y downwards


def write_nuscenes(root, frames=12):
    """In each of two scenes, the car drives 0.5 m a frame towards a 2 m cube, 21 m away at first.

    The camera is 1 m up, with a focal length of 100 pixels. One return lies on the cube's face.
    """
    tables = defaultdict(list)

    def add(table, token, **fields):
        tables[table].append({"token": token, **fields})

    lens = [[100, 0, 48], [0, 100, 32], [0, 0, 1]]
    for channel, rotation in (("CAM_FRONT", AHEAD), ("LIDAR_TOP", STILL)):
        add("sensor", channel, channel=channel)
        placed = {"translation": [0, 0, 1], "rotation": rotation, "camera_intrinsic": lens}
        add("calibrated_sensor", channel, sensor_token=channel, **placed)
    add("category", "truck", name="vehicle.truck")
    add("instance", "cube", category_token="truck")
    cube = {"translation": [21, 0, 1], "size": [2, 2, 2], "rotation": STILL}
    cube |= {"instance_token": "cube", "visibility_token": "4"}
    (root / "samples").mkdir(parents=True)
    random = np.random.default_rng(0)
    for scene in ("scene-0061", "scene-0103"):
        add("scene", scene, name=scene)
        for time in range(frames):
            token, stamp = f"{scene}-{time}", 10**15 + 500_000 * time
            add("sample", token, scene_token=scene, timestamp=stamp)
            add("ego_pose", token, translation=[time / 2, 0, 0], rotation=STILL)
            add("sample_annotation", token, sample_token=token, **cube)
            pixels = random.integers(256, size=(64, 96, 3), dtype=np.uint8)
            PIL.Image.fromarray(pixels).save(root / f"samples/{token}.jpg")
            np.float32([20 - time / 2, -0.5, 0.3, 0, 0]).tofile(root / f"samples/{token}.bin")
            for channel, suffix in (("CAM_FRONT", "jpg"), ("LIDAR_TOP", "bin")):
                row = {"sample_token": token, "ego_pose_token": token, "timestamp": stamp}
                row |= {"calibrated_sensor_token": channel, "filename": f"samples/{token}.{suffix}"}
                add("sample_data", token + channel, is_key_frame=True, **row)
    (root / "v1.0-mini").mkdir()
    for name, rows in tables.items():
        (root / f"v1.0-mini/{name}.json").write_text(json.dumps(rows))
