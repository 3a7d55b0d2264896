"""A v2 segment: one Parquet file a component, joined on their keys. Rows come in any order."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.shard import StoredFrame
from savipp_pipelines.formats import waymo_pb2
from savipp_pipelines.formats.waymo_sensors import LaserMount
from savipp_pipelines.prepare.decoding import decode_jpeg
from savipp_pipelines.prepare.source import File, Frame, Moment, Segment, Unit, file_name, folder_of
from savipp_pipelines.prepare.sources.waymo import lidar
from savipp_pipelines.prepare.sources.waymo.labels import PanopticReader, box_labels
from savipp_pipelines.prepare.sources.waymo.parquet import CAMERA, LASER, TIME, rows
from savipp_pipelines.prepare.sources.waymo.v1 import RATE_HZ

IMAGES = "camera_image"
_LIDAR = ("lidar", "lidar_camera_projection", "lidar_calibration")
_COMPONENTS = (IMAGES, "camera_calibration", "camera_box", "camera_segmentation", *_LIDAR)
_RETURNS = [f"range_image_return{n}.{part}" for n in (1, 2) for part in ("values", "shape")]
_SMALL_ROWS = 1024

Paths = dict[str, str]


def unit_of(path: str) -> Unit:
    """Returns the segment that one of its Parquet files belongs to."""
    split = folder_of(folder_of(path))
    paths = {name: storage.join(split, name, file_name(path)) for name in _COMPONENTS}
    present = {name: file for name, file in paths.items() if storage.size_of(file) is not None}
    needed = [IMAGES, "camera_calibration"]
    if "lidar" in present or "lidar_camera_projection" in present:
        needed += _LIDAR
    missing = [paths[name] for name in needed if name not in present]
    files = tuple(map(File, present.values())) or (File(path),)
    return Unit(paths[IMAGES], files, problem=f"{missing[0]} is missing" if missing else None)


def components(files: Sequence[str]) -> Paths:
    return {file_name(folder_of(path)): path for path in files}


def read(unit: Unit, camera: int, size: tuple[int, int]) -> Segment:
    paths = components([file.path for file in unit.files])
    keys = list(rows(paths[IMAGES], ["key.segment_context_name", TIME, CAMERA], (), _SMALL_ROWS))
    if len({name for name, _, _ in keys}) != 1:
        raise SavippError(f"{paths[IMAGES]} must hold exactly one segment")
    seen = {time for _, time, name in keys if name == camera}
    masks = _masks(paths, camera)
    times = sorted({time for _, time, _ in keys})

    def decode(positions: Sequence[int]) -> Iterator[Frame]:
        kept = {times[position] for position in positions}
        images = rows(paths[IMAGES], [TIME, CAMERA], ["image"])
        jpegs = {t: image.as_py() for t, name, image in images if name == camera and t in kept}
        centre, returns = _camera_centre(paths, camera), _returns(paths, camera, kept)
        labels, panoptic = _labels(paths, camera), PanopticReader(size)
        for time in sorted(kept):
            pixels, camera_size = decode_jpeg(jpegs[time], size)
            echoes = [returns[time][key] for key in sorted(returns[time])]
            points = lidar.camera_points(echoes, centre, camera_size)
            mask, class_map = panoptic.read(masks.get(time, waymo_pb2.Segmentation()))
            boxes = None if labels is None else box_labels(labels.get(time, ()), camera_size)
            yield Frame(
                StoredFrame(pixels, points, mask=mask, class_map=class_map), camera_size, boxes
            )

    timeline = [Moment(t, t in seen, t in masks) for t in times]
    return Segment(keys[0][0], RATE_HZ, timeline, decode, hashes_frames=False)


def _camera_centre(paths: Paths, camera: int) -> np.ndarray:
    for name, extrinsic in rows(paths["camera_calibration"], [CAMERA], ["extrinsic.transform"]):
        if name == camera:
            return np.array(extrinsic.as_py()[3:12:4])
    raise SavippError("the camera has no calibration")


def _returns(
    paths: Paths, camera: int, kept: set[int]
) -> dict[int, dict[tuple[int, int], lidar.Returns]]:
    """Groups the returns by time, then by laser and return.

    Only the cells that the camera sees are held.
    """
    fields = ["extrinsic.transform", *(f"beam_inclination.{f}" for f in ("values", "min", "max"))]
    mounts = {
        laser: LaserMount(tuple(pose.as_py()), tuple(beams.as_py() or ()), (a.as_py(), b.as_py()))
        for laser, pose, beams, a, b in rows(paths.get("lidar_calibration"), [LASER], fields)
    }
    sightings = {}
    for key, values, dims in _matrices(paths.get("lidar_camera_projection"), kept):
        shape, triples = lidar.checked_shape(dims, 6), values.reshape(-1, 3)
        if len(slots := np.flatnonzero(triples[:, 0] == camera)):
            sightings[key] = lidar.sightings(shape, slots, triples[slots, 1:].T.astype(np.int32))
    returns: dict[int, dict[tuple[int, int], lidar.Returns]] = defaultdict(dict)
    for (time, laser, echo), values, dims in _matrices(paths.get("lidar"), kept):
        if seen := sightings.pop((time, laser, echo), None):
            if laser not in mounts:
                raise SavippError(f"laser {laser} has no calibration")
            ranges = lidar.ranges_at(seen, values, dims)
            returns[time][laser, echo] = lidar.Returns(mounts[laser], seen, ranges)
    if sightings:
        raise SavippError(f"{paths['lidar']} lacks range images that have a camera projection")
    return returns


def _matrices(
    path: str | None, kept: set[int]
) -> Iterator[tuple[tuple[int, int, int], np.ndarray, list[int]]]:
    for time, laser, *cells in rows(path, [TIME, LASER], _RETURNS):
        for echo, (values, shape) in enumerate([cells[:2], cells[2:]]):
            if time in kept and values.is_valid and len(values):
                if len(values) != np.prod(shape.as_py()):
                    raise SavippError(f"a matrix in {path} does not match its shape")
                yield (time, laser, echo), values.values.to_numpy(), shape.as_py()


def _labels(paths: Paths, camera: int) -> dict[int, list[waymo_pb2.Label]] | None:
    """Groups the labels by time.

    v2 has a row a box, so a segment counts as labelled if it has any box at all.
    """
    fields = ["box.center.x", "box.center.y", "box.size.x", "box.size.y", "type"]
    keys = [TIME, CAMERA, "key.camera_object_id", *fields]
    labels, labelled = defaultdict(list), False
    for time, name, track, x, y, across, down, kind in rows(
        paths.get("camera_box"), keys, (), _SMALL_ROWS
    ):
        labelled = True
        if name == camera:
            box = waymo_pb2.Box(center_x=x, center_y=y, length=across, width=down)
            labels[time].append(waymo_pb2.Label(box=box, type=kind, id=track))
    return labels if labelled else None


def _masks(paths: Paths, camera: int) -> dict[int, waymo_pb2.Segmentation]:
    parts = ("local_instance_ids", "global_instance_ids", "is_tracked")
    mapping = [f"instance_id_to_global_id_mapping.{part}" for part in parts]
    keys = [TIME, CAMERA, "panoptic_label_divisor", "panoptic_label", "sequence_id", *mapping]
    return {
        time: waymo_pb2.Segmentation(
            panoptic_label_divisor=divisor,
            panoptic_label=png,
            sequence_id=sequence,
            instance_id_to_global_id_mapping=[
                waymo_pb2.InstanceMapping(local_instance_id=a, global_instance_id=b, is_tracked=c)
                for a, b, c in zip(*(column or () for column in ids), strict=True)
            ],
        )
        for time, name, divisor, png, sequence, *ids in rows(paths.get("camera_segmentation"), keys)
        if name == camera and divisor
    }
