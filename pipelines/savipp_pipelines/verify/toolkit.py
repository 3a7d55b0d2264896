"""Frames decoded by Waymo's toolkit and TensorFlow, sharing no decoding code with ours."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow.parquet as pq
import tensorflow as tf
from jaxtyping import Float32, Int32
from waymo_open_dataset import dataset_pb2
from waymo_open_dataset.utils import frame_utils, range_image_utils

from savipp_core import storage
from savipp_core.manifest import InputFile

# The toolkit hands protobuf a bytearray, which current versions refuse.
frame_utils.bytearray = bytes
tf.get_logger().setLevel("ERROR")  # it also calls functions that TensorFlow has deprecated

Matrices = tuple[Float32[np.ndarray, "rows columns 4"], Int32[np.ndarray, "rows columns 6"]]


class Reference(NamedTuple):
    frame: Any  # a dataset_pb2.Frame
    returns: dict[int, list[Matrices]]  # by laser


def read_frames(files: Sequence[InputFile], timestamps: set[int]) -> Iterator[Reference]:
    if files[0].path.endswith(".parquet"):
        yield from (_v2_frame(files, timestamp) for timestamp in sorted(timestamps))
        return
    with _as_local_file(files[0]) as path:
        for record in tf.data.TFRecordDataset(path):
            frame = dataset_pb2.Frame.FromString(record.numpy())
            if frame.timestamp_micros in timestamps:
                ranges, pixels, _, _ = frame_utils.parse_range_image_and_camera_projection(frame)
                returns = {
                    laser: [
                        (_array(r, np.float32), _array(p, np.int32))
                        for r, p in zip(ranges[laser], pixels[laser], strict=True)
                    ]
                    for laser in ranges
                }
                yield Reference(frame, returns)
            if frame.timestamp_micros >= max(timestamps):
                return


def depth_image(reference: Reference, camera: int) -> Float32[np.ndarray, "height width"]:
    """Returns depth at the camera's full size, with any laser's nearest return in each pixel."""
    context = reference.frame.context
    lens = next(c for c in context.camera_calibrations if c.name == camera)
    nearest = np.full((lens.height, lens.width), np.inf, np.float32)
    for laser in context.laser_calibrations:
        for ranges, pixels in reference.returns.get(laser.name, ()):
            beams = tf.constant(laser.beam_inclinations or [0.0])
            if not laser.beam_inclinations:
                limits = tf.constant([laser.beam_inclination_min, laser.beam_inclination_max])
                beams = range_image_utils.compute_inclination(limits, len(ranges))
            points = range_image_utils.extract_point_cloud_from_range_image(
                tf.constant(ranges[None, ..., 0]), _pose(laser), beams[None, ::-1]
            )
            # The helper takes on trust that a projected cell has a return, and is in the image.
            slots = pixels.reshape(*ranges.shape[:2], 2, 3)
            inside = ((slots[..., 1:] >= 0) & (slots[..., 1:] < [lens.width, lens.height])).all(-1)
            trusted = (slots * (inside & (ranges[..., :1] > 0))[..., None]).reshape(
                1, *pixels.shape
            )
            if (trusted[..., ::3] == camera).any():
                depth = range_image_utils.build_camera_depth_image(
                    points, _pose(lens), tf.constant(trusted), list(nearest.shape), camera
                )[0].numpy()
                nearest = np.minimum(nearest, np.where(depth > 0, depth, np.inf))
    return np.where(nearest < np.inf, nearest, 0)


def image(reference: Reference, camera: int, ratio: int, size: tuple[int, int]) -> np.ndarray:
    jpeg = next(each.image for each in reference.frame.images if each.name == camera)
    decoded = tf.io.decode_jpeg(jpeg, channels=3, ratio=ratio, dct_method="INTEGER_ACCURATE")
    return np.asarray(tf.image.resize(decoded, size, method="area"))


def _array(matrix: Any, dtype: type) -> np.ndarray:
    return np.array(matrix.data[:], dtype).reshape(matrix.shape.dims)


def _pose(calibration: Any) -> Any:
    return tf.reshape(tf.constant(calibration.extrinsic.transform[:]), [1, 4, 4])


@contextmanager
def _as_local_file(file: InputFile) -> Iterator[str]:
    if file.member is None and not storage.is_remote(file.path):
        yield file.path
        return
    with tempfile.NamedTemporaryFile() as copy, storage.open_read(file.path) as stream:
        stream.seek(file.offset)
        while chunk := stream.read(min(1 << 20, file.bytes - copy.tell())):
            copy.write(chunk)
        copy.flush()
        yield copy.name


def _v2_frame(files: Sequence[InputFile], timestamp: int) -> Reference:
    from waymo_open_dataset import v2

    paths = {Path(file.path).parent.name: file.path for file in files}

    def components(tag: str, kind: Any) -> Iterator[Any]:
        if tag in paths:
            with storage.open_read(paths[tag]) as stream:
                for batch in pq.ParquetFile(stream, buffer_size=1 << 20).iter_batches(1):
                    times = batch.to_pandas().get("key.frame_timestamp_micros")
                    if times is None or times[0] == timestamp:
                        yield kind.from_dict(batch.to_pylist()[0])

    frame = dataset_pb2.Frame(timestamp_micros=timestamp)
    for c in components("camera_calibration", v2.CameraCalibrationComponent):
        extrinsic = {"transform": c.extrinsic.transform}
        frame.context.camera_calibrations.add(
            name=c.key.camera_name, extrinsic=extrinsic, width=c.width, height=c.height
        )
    for c in components("lidar_calibration", v2.LiDARCalibrationComponent):
        frame.context.laser_calibrations.add(
            name=c.key.laser_name,
            extrinsic={"transform": c.extrinsic.transform},
            beam_inclinations=c.beam_inclination.values,
            beam_inclination_min=c.beam_inclination.min,
            beam_inclination_max=c.beam_inclination.max,
        )
    for c in components("camera_image", v2.CameraImageComponent):
        frame.images.add(name=c.key.camera_name, image=c.image)
    for c in components("camera_box", v2.CameraBoxComponent):
        box = {"center_x": c.box.center.x, "center_y": c.box.center.y}
        box |= {"length": c.box.size.x, "width": c.box.size.y}
        label = {"box": box, "type": c.type, "id": c.key.camera_object_id}
        frame.camera_labels.add(name=c.key.camera_name, labels=[label])
    pixels = {
        c.key.laser_name: c.range_image_returns
        for c in components("lidar_camera_projection", v2.LiDARCameraProjectionComponent)
    }
    returns = {
        c.key.laser_name: [
            (r.tensor.numpy(), p.tensor.numpy().astype(np.int32))
            for r, p in zip(c.range_image_returns, pixels[c.key.laser_name], strict=True)
            if r is not None and r.values
        ]
        for c in components("lidar", v2.LiDARComponent)
    }
    return Reference(frame, returns)
