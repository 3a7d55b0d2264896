"""Comparing sampled frames of a dataset with the toolkit's."""

import importlib.util
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import Field

from savipp_core import boxes, storage
from savipp_core.dataset import Dataset, Video
from savipp_core.errors import SavippError
from savipp_core.manifest import DATA_PATH, input_path
from savipp_core.params import Record
from savipp_core.points import rasterise
from savipp_core.progress import progress
from savipp_pipelines.formats.waymo_sensors import CAMERAS, CLASSES
from savipp_pipelines.prepare.decoding import jpeg_ratio

DEPTH_TOLERANCE_M = 0.01
IMAGE_TOLERANCE = 2  # levels of 255, in any pixel: two roundings
BOX_TOLERANCE_PX = 0.01
TOOLKIT = "waymo-open-dataset-tf-2-12-0==1.6.7"


class VerifyParams(Record, frozen=True):
    segments: int = Field(default=8, ge=1)  # of each dataset
    frames: int = Field(default=3, ge=1)  # of each segment


class Verified(Record, frozen=True):
    data_digest: str
    frames: int
    depth_pixels: int
    boxes: int
    largest_depth_error_mm: float
    largest_image_error: float


def verify(dataset: Dataset, params: VerifyParams, data_path: str | None = None) -> Verified:
    if (source := dataset.manifest.parameters.source) != "waymo":
        raise SavippError(f"verify uses Waymo's toolkit, and {dataset.folder} is from {source}")
    if not all(map(importlib.util.find_spec, ("tensorflow", "waymo_open_dataset"))):
        raise SavippError(
            "verify needs TensorFlow (the `verify` extra) and Waymo's toolkit, on Linux x86-64. "
            f"Install the toolkit with: pip install --no-deps {TOOLKIT}"
        )
    rng = np.random.default_rng(0)
    videos = [dataset[int(i)] for i in rng.permutation(len(dataset))[: params.segments]]
    results: list[tuple[int, int, float, float]] = []
    with progress("Verifying", len(videos)) as bar:
        for done, video in enumerate(videos, 1):
            chosen = rng.permutation(len(video))[: params.frames]
            results += _verify_video(dataset, video, chosen, data_path)
            bar.update(done)
    pixels, labels, depth_errors, image_errors = zip(*results, strict=True)
    return Verified(
        data_digest=dataset.manifest.digest,
        frames=len(results),
        depth_pixels=sum(pixels),
        boxes=sum(labels),
        largest_depth_error_mm=round(1000 * max(depth_errors), 1),
        largest_image_error=round(max(image_errors), 1),
    )


def _verify_video(
    dataset: Dataset, video: Video, chosen: np.ndarray, data_path: str | None
) -> Iterator[tuple[int, int, float, float]]:
    from savipp_pipelines.verify import toolkit

    folder = dataset.manifest.location or dataset.folder
    files = [
        f.model_copy(update={"path": input_path(folder, f, data_path)}) for f in video.entry.inputs
    ]
    for file in files:
        if file.path.startswith(f"{DATA_PATH}/"):
            raise SavippError(
                f"The sources of {dataset.folder} are under a study's data.path. "
                "Pass its params file as --params."
            )
        if storage.size_of(file.path) is None:
            raise SavippError(f"{file.path}, the source of {video.name}, is missing")
        if (
            storage.crc32c(file.path, file.offset, file.bytes if file.member else None)
            != file.crc32c
        ):
            raise SavippError(f"{file.path} has changed since {video.name} was prepared from it")
    camera, camera_size = CAMERAS[dataset.manifest.parameters.camera], video.index.camera_size
    waiting = {int(video.timestamps_us[t]): int(t) for t in chosen}
    for reference in toolkit.read_frames(files, set(waiting)):
        t = waiting.pop(reference.frame.timestamp_micros)
        (stored,), where = (
            video.read(t, t + 1),
            f"{video.name}, frame {t}, differs from Waymo's toolkit",
        )
        assert stored.points is not None
        ours, theirs = (
            rasterise(stored.points, camera_size, camera_size),
            toolkit.depth_image(reference, camera),
        )
        if stray := np.count_nonzero((ours > 0) != (theirs > 0)):
            raise SavippError(f"{where}: {stray} pixels have depth on one side only")
        if not (depth_error := float(np.abs(ours - theirs).max())) <= DEPTH_TOLERANCE_M:
            raise SavippError(f"{where}: depth is off by up to {depth_error:.3f} m")
        image = toolkit.image(reference, camera, jpeg_ratio(camera_size, video.size), video.size)
        if (image_error := float(np.abs(image - stored.image).max())) > IMAGE_TOLERANCE:
            raise SavippError(f"{where}: the image is off by up to {image_error:.0f} levels")
        yield (
            int(np.count_nonzero(ours)),
            _compare_boxes(video, t, reference.frame, camera, where),
            depth_error,
            image_error,
        )
    if waiting:
        raise SavippError(f"{video.name} has a frame at {min(waiting)} µs, and its source has none")


def _compare_boxes(video: Video, t: int, frame: Any, camera: int, where: str) -> int:
    height, width = video.index.camera_size
    theirs = {}
    for label in (
        label for entry in frame.camera_labels if entry.name == camera for label in entry.labels
    ):
        x, y, across, down = (
            label.box.center_x,
            label.box.center_y,
            label.box.length / 2,
            label.box.width / 2,
        )
        corners = np.clip([x - across, y - down, x + across, y + down], 0, [width, height] * 2)
        if (corners[2:] > corners[:2]).all():
            theirs[label.id] = (corners, CLASSES.get(label.type, "unknown"))
    present = np.flatnonzero(boxes.is_present(video.boxes[t]))
    if odd := {video.track_ids[i] for i in present} ^ theirs.keys():
        raise SavippError(f"{where}: the box of {min(odd)} is on one side only")
    for i in present:
        corners, category = theirs[video.track_ids[i]]
        error = np.abs(boxes.to_pixels(video.boxes[t, i], (height, width)) - corners).max()
        if error > BOX_TOLERANCE_PX or category != video.classes[i]:
            raise SavippError(
                f"{where}: the box of {video.track_ids[i]} has another place or class"
            )
    return len(present)
