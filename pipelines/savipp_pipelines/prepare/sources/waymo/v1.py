"""A v1 segment: a TFRecord of Frame messages."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np
from google.protobuf.message import DecodeError

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.shard import StoredFrame
from savipp_pipelines.formats import tfrecord, waymo_pb2, wire
from savipp_pipelines.formats.waymo_sensors import LaserMount
from savipp_pipelines.prepare.decoding import decode_jpeg
from savipp_pipelines.prepare.source import Frame, Moment, Segment, Unit
from savipp_pipelines.prepare.sources.waymo import lidar, matrices
from savipp_pipelines.prepare.sources.waymo.labels import PanopticReader, box_labels

RATE_HZ = 10


class _Named(Protocol):
    @property
    def name(self) -> int: ...


Named = TypeVar("Named", bound=_Named)


def read(unit: Unit, camera: int, size: tuple[int, int]) -> Segment:
    (file,) = unit.files
    end = file.offset + (file.size or storage.size_of(file.path) or 0)
    name, offsets, timeline = "", [], []
    with storage.open_read(file.path) as stream:
        stream.seek(file.offset)
        if not tfrecord.starts_with_record(stream.read(12)):
            raise SavippError(
                f"not a Perception frame at offset {file.offset}: no TFRecord starts there"
            )
        for offset, payload in tfrecord.read_records(stream, file.offset, end):
            frame = _parse(payload, offset, lasers=False)
            name = name or frame.context.name
            if frame.context.name != name:
                raise SavippError(f"a second segment starts at offset {offset}")
            image = _by_name(frame.images, camera)
            masked = bool(image and image.camera_segmentation_label.panoptic_label_divisor)
            offsets.append(offset)
            timeline.append(Moment(frame.timestamp_micros, image is not None, masked))

    def decode(positions: Sequence[int]) -> Iterator[Frame]:
        panoptic = PanopticReader(size)
        with storage.open_read(file.path) as stream:
            for offset in (offsets[position] for position in positions):
                frame = _parse(tfrecord.read_record(stream, offset, end), offset)
                try:
                    yield _decode(frame, camera, size, panoptic)
                except SavippError as error:
                    raise SavippError(f"in the record at offset {offset}, {error}") from None

    return Segment(name, RATE_HZ, timeline, decode)


def _parse(payload: bytes, offset: int, lasers: bool = True) -> waymo_pb2.Frame:
    try:
        if not lasers:
            _, payload = wire.split_off(payload, waymo_pb2.Frame.LASERS_FIELD_NUMBER)
        frame = waymo_pb2.Frame.FromString(payload)
    except DecodeError:
        frame = waymo_pb2.Frame()
    # Other messages often parse without error, so look for what every real frame has.
    named = isinstance(frame.context.name, str) and frame.context.name
    if not (named and frame.HasField("timestamp_micros") and frame.context.camera_calibrations):
        raise SavippError(
            f"not a Perception frame at offset {offset}. Is it Motion data, or a tf.Example?"
        )
    return frame


def _decode(
    frame: waymo_pb2.Frame, camera: int, size: tuple[int, int], panoptic: PanopticReader
) -> Frame:
    image = _by_name(frame.images, camera)
    calibration = _by_name(frame.context.camera_calibrations, camera)
    if image is None or calibration is None or len(calibration.extrinsic.transform) != 16:
        raise SavippError("the camera has no calibration")
    pixels, camera_size = decode_jpeg(image.image, size)
    if camera_size != (calibration.height, calibration.width):
        raise SavippError("the image's size differs from its calibration's")
    centre = np.array(calibration.extrinsic.transform[3:12:4])
    points = lidar.camera_points(_returns(frame, camera), centre, camera_size)
    mask, class_map = panoptic.read(image.camera_segmentation_label)
    # No entry for the camera means unlabelled. Projected LiDAR boxes never stand in.
    entry = _by_name(frame.camera_labels, camera)
    labels = None if entry is None else box_labels(entry.labels, camera_size)
    return Frame(StoredFrame(pixels, points, mask=mask, class_map=class_map), camera_size, labels)


def _returns(frame: waymo_pb2.Frame, camera: int) -> Iterator[lidar.Returns]:
    for laser in sorted(frame.lasers, key=lambda laser: laser.name):
        for echo in (laser.ri_return1, laser.ri_return2):
            if not (projection := echo.camera_projection_compressed):
                continue
            seen = matrices.read_sightings(projection, camera)
            if not len(seen.cells):
                continue  # the range image need not be inflated
            calibration = _by_name(frame.context.laser_calibrations, laser.name)
            if calibration is None:
                raise SavippError(f"laser {laser.name} has no calibration")
            ranges = matrices.read_ranges(echo.range_image_compressed, seen)
            yield lidar.Returns(LaserMount.of(calibration), seen, ranges)


def _by_name(entries: Iterable[Named], name: int) -> Named | None:
    """Waymo's lists are in no fixed order."""
    return next((entry for entry in entries if entry.name == name), None)
