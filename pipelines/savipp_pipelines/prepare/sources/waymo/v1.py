"""A v1 segment: a TFRecord of Frame messages."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol, TypeVar, cast

import numpy as np
from google.protobuf.message import DecodeError

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.shard import StoredFrame
from savipp_pipelines.formats import tfrecord, waymo_pb2, wire
from savipp_pipelines.formats.checksums import Checksum
from savipp_pipelines.formats.waymo_sensors import LaserMount
from savipp_pipelines.prepare.decoding import decode_jpeg
from savipp_pipelines.prepare.sampling import is_likely_kept
from savipp_pipelines.prepare.source import Frame, Moment, Segment, Unit
from savipp_pipelines.prepare.sources.waymo import lidar, matrices
from savipp_pipelines.prepare.sources.waymo.labels import PanopticReader, box_labels
from savipp_pipelines.prepare.spool import Spool

RATE_HZ = 10
_MEMORY = 100  # frames that a guess looks back at most, so that a bad file costs linear time


class _Named(Protocol):
    @property
    def name(self) -> int: ...


Named = TypeVar("Named", bound=_Named)


class _Decoded(NamedTuple):
    """Without its masks, whose ids depend on which frames are kept."""

    frame: Frame
    segmentation: bytes


def read(unit: Unit, camera: int, size: tuple[int, int], fps: float) -> Segment:
    """One pass checks the file, finds its timeline, and decodes what is likely to be kept.

    Only where a late mask changes the phase are the frames before it read again.
    """
    (file,) = unit.files
    end = file.offset + (file.size or storage.size_of(file.path) or 0)
    name, offsets, timeline = "", [], []
    checksum, early, last_kept = Checksum(), Spool[_Decoded](), 0
    with storage.open_read(file.path) as stream:
        stream.seek(file.offset)
        if not tfrecord.starts_with_record(stream.read(12)):
            raise SavippError(
                f"not a Perception frame at offset {file.offset}: no TFRecord starts there"
            )
        for offset, payload in tfrecord.read_records(stream, file.offset, end, checksum):
            frame, lasers = _parse(payload, offset)
            name = name or frame.context.name
            if frame.context.name != name:
                raise SavippError(f"a second segment starts at offset {offset}")
            image = _by_name(frame.images, camera)
            masked = bool(image and image.camera_segmentation_label.panoptic_label_divisor)
            offsets.append(offset)
            timeline.append(Moment(frame.timestamp_micros, image is not None, masked))
            if is_likely_kept(timeline[max(last_kept, len(timeline) - _MEMORY) :], RATE_HZ, fps):
                last_kept = len(timeline) - 1
                with suppress(SavippError):  # which counts only if the frame is kept
                    early.put(offset, _decode(frame, lasers, camera, size))

    def decode(positions: Sequence[int]) -> Iterator[Frame]:
        panoptic = PanopticReader(size)
        with early, storage.open_read(file.path) as stream:
            for offset in (offsets[position] for position in positions):
                try:
                    frame, segmentation = early.get(offset) or _decode(
                        *_parse(tfrecord.read_record(stream, offset, end), offset), camera, size
                    )
                    mask, class_map = panoptic.read(waymo_pb2.Segmentation.FromString(segmentation))
                except SavippError as error:
                    raise SavippError(f"in the record at offset {offset}, {error}") from None
                yield frame._replace(stored=frame.stored._replace(mask=mask, class_map=class_map))

    return Segment(name, RATE_HZ, timeline, decode, crc32c=checksum.hex(), hashes_frames=False)


def _parse(payload: bytes, offset: int) -> tuple[waymo_pb2.Frame, list[memoryview]]:
    """Returns the frame, and apart from it its lasers, which are most of its bytes."""
    try:
        lasers, rest = wire.split_off(payload, waymo_pb2.Frame.LASERS_FIELD_NUMBER)
        frame = waymo_pb2.Frame.FromString(rest)
    except DecodeError:
        frame, lasers = waymo_pb2.Frame(), []
    # Other messages often parse without error, so look for what every real frame has.
    named = isinstance(frame.context.name, str) and frame.context.name
    if not (named and frame.HasField("timestamp_micros") and frame.context.camera_calibrations):
        raise SavippError(
            f"not a Perception frame at offset {offset}. Is it Motion data, or a tf.Example?"
        )
    return frame, lasers


def _decode(
    frame: waymo_pb2.Frame, lasers: Sequence[memoryview], camera: int, size: tuple[int, int]
) -> _Decoded:
    image = _by_name(frame.images, camera)
    calibration = _by_name(frame.context.camera_calibrations, camera)
    if image is None or calibration is None or len(calibration.extrinsic.transform) != 16:
        raise SavippError("the camera has no calibration")
    pixels, camera_size = decode_jpeg(image.image, size)
    if camera_size != (calibration.height, calibration.width):
        raise SavippError("the image's size differs from its calibration's")
    centre = np.array(calibration.extrinsic.transform[3:12:4])
    points = lidar.camera_points(_returns(frame, lasers, camera), centre, camera_size)
    # No entry for the camera means unlabelled. Projected LiDAR boxes never stand in.
    entry = _by_name(frame.camera_labels, camera)
    labels = None if entry is None else box_labels(entry.labels, camera_size)
    segmentation = image.camera_segmentation_label.SerializeToString()
    return _Decoded(Frame(StoredFrame(pixels, points), camera_size, labels), segmentation)


def _returns(
    frame: waymo_pb2.Frame, lasers: Sequence[memoryview], camera: int
) -> Iterator[lidar.Returns]:
    try:
        parsed = [waymo_pb2.Laser.FromString(cast(bytes, laser)) for laser in lasers]  # any buffer
    except DecodeError:
        raise SavippError("a laser cannot be parsed") from None
    for laser in sorted(parsed, key=lambda laser: laser.name):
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
