"""nuScenes' key frames: `savipp prepare nuscenes_source:SOURCE nuscenes/v1.0-mini --out DIR`.

The input is a folder of tables, which lies beside `samples/`.
"""

import functools
import json
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from savipp.sources import (
    DatasetSource,
    Label,
    PinholeCamera,
    Recording,
    Sample,
    pose,
    read_bytes,
    read_picture,
)

TABLES = (
    *("scene", "sample", "sample_data", "sample_annotation", "instance", "category"),
    *("sensor", "calibrated_sensor", "ego_pose"),
)
# Our names for nuScenes' categories. Any other is left out.
CLASSES = {"vehicle.bicycle": "cyclist", "vehicle": "vehicle", "human": "pedestrian"}
MOSTLY_HIDDEN = "1"  # nuScenes' level for under 40 % visible

Row = dict[str, Any]


class Tables:
    def __init__(self, folder: str) -> None:
        self.files = [f"{folder}/{name}.json" for name in TABLES]
        self.root = posixpath.dirname(folder)
        self.rows = {
            name: {row["token"]: row for row in json.loads(read_bytes(path))}
            for name, path in zip(TABLES, self.files, strict=True)
        }
        self.annotations, self.scenes = defaultdict(list), defaultdict(list)
        for row in self.rows["sample_annotation"].values():
            self.annotations[row["sample_token"]].append(row)
        for row in sorted(self.rows["sample"].values(), key=lambda row: row["timestamp"]):
            self.scenes[self.follow(row, "scene")["name"]].append(row["token"])
        self.captures = {
            (row["sample_token"], self.follow(row, "calibrated_sensor", "sensor")["channel"]): row
            for row in self.rows["sample_data"].values()
            if row["is_key_frame"]
        }

    def follow(self, row: Row, *tables: str) -> Row:
        for table in tables:
            row = self.rows[table][row[f"{table}_token"]]
        return row

    def image_and_scan(self, sample: str, camera: str) -> tuple[Row, Row]:
        return self.captures[sample, f"CAM_{camera.upper()}"], self.captures[sample, "LIDAR_TOP"]

    def path(self, capture: Row) -> str:
        return f"{self.root}/{capture['filename']}"

    def sensor_pose(self, capture: Row) -> Float[np.ndarray, "4 4"]:
        """Each capture has the car's pose at its own instant."""
        car, mount = self.follow(capture, "ego_pose"), self.follow(capture, "calibrated_sensor")
        return pose_of(car) @ pose_of(mount)


open_tables = functools.lru_cache(1)(Tables)


def pose_of(row: Row) -> Float[np.ndarray, "4 4"]:
    return pose(row["translation"], row["rotation"])


def find(folder: str, camera: str) -> Iterator[Recording]:
    tables = open_tables(folder)
    for name, samples in tables.scenes.items():
        pairs = [tables.image_and_scan(sample, camera) for sample in samples]
        files = [tables.path(capture) for pair in pairs for capture in pair]
        yield Recording(name, [image["timestamp"] for image, _ in pairs], tables.files + files)


def read(recording: Recording, camera: str, positions: Sequence[int]) -> Iterator[Sample]:
    tables = open_tables(posixpath.dirname(recording.files[0]))
    for sample in (tables.scenes[recording.name][position] for position in positions):
        capture, scan = tables.image_and_scan(sample, camera)
        image = read_picture(tables.path(capture))
        intrinsics = tables.follow(capture, "calibrated_sensor")["camera_intrinsic"]
        lens = PinholeCamera(intrinsics, tables.sensor_pose(capture), image.shape[:2])
        cloud = np.frombuffer(read_bytes(tables.path(scan)), "<f4").reshape(-1, 5)[:, :3]
        labels = []
        for row in tables.annotations[sample]:
            category = tables.follow(row, "instance", "category")["name"]
            name = CLASSES.get(category) or CLASSES.get(category.split(".")[0])
            if name and row["visibility_token"] != MOSTLY_HIDDEN:
                width, length, height = row["size"]
                box = lens.box((length, width, height), pose_of(row))
                labels.append(Label(row["instance_token"], name, box))
        yield Sample(image, lens.points(cloud, tables.sensor_pose(scan)), labels)


SOURCE = DatasetSource(
    name="nuScenes",
    find=find,
    read=read,
    fps=2,
    size=(144, 256),
    cameras=("front", "front_left", "front_right", "back", "back_left", "back_right"),
)
