"""Waymo files made with Waymo's own message and component classes, not with ours."""

import dataclasses
import io
import random
import zlib
from collections import defaultdict

import numpy as np
import PIL.Image
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from savipp_pipelines.formats import tfrecord

pb = pytest.importorskip("waymo_open_dataset.dataset_pb2", reason="it exists for Linux x86-64 only")

FRONT, SIDE_LEFT, TOP, FRONT_LASER = 1, 4, 1, 2
START_US = 1_553_000_000_000_000
CAMERA_AT = (1.54, -0.02, 2.12)


def placed(position):
    matrix = np.eye(4)
    matrix[:3, 3] = position
    return {"transform": matrix.ravel()}


def encoded(array, kind, **options):
    PIL.Image.fromarray(array).save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def frame(tick=0, name="segment", size=(16, 24), camera=FRONT, labelled=True, jitter=0):
    made = pb.Frame(timestamp_micros=START_US + tick * 100_000 + jitter, context={"name": name})
    made.context.camera_calibrations.add(
        name=camera, height=size[0], width=size[1], extrinsic=placed(CAMERA_AT)
    )
    made.images.add(
        name=camera, image=encoded(np.full((*size, 3), 10 * tick % 256, np.uint8), "JPEG")
    )
    if labelled:
        made.camera_labels.add(name=camera)
    return made


def compressed(kind, values):
    values = np.asarray(values)
    matrix = kind(data=values.ravel().tolist(), shape={"dims": values.shape})
    return zlib.compress(matrix.SerializeToString())


def add_laser(made, name, position, *returns, inclination=0.0, flag=-1):
    """A laser with one cell, looking straight ahead. A return is (range, its projection)."""
    made.context.laser_calibrations.add(
        name=name, beam_inclinations=[inclination], extrinsic=placed(position)
    )
    laser = made.lasers.add(name=name)
    for echo, (metres, projection) in zip(
        (laser.ri_return1, laser.ri_return2), returns, strict=False
    ):
        echo.range_image_compressed = compressed(pb.MatrixFloat, [[[metres, 0, 0, flag]]])
        echo.camera_projection_compressed = compressed(pb.MatrixInt32, [[projection]])
    return made


def add_box(made, track="a", x=12, y=8, across=12, down=4, kind=1):
    box = {"center_x": x, "center_y": y, "length": across, "width": down}
    return made.camera_labels[0].labels.add(id=track, type=kind, box=box)


def add_mask(made, values, mapping=()):
    label = made.images[0].camera_segmentation_label
    label.panoptic_label_divisor, label.sequence_id = 1000, "sequence"
    label.panoptic_label = encoded(np.asarray(values, np.uint16), "PNG")
    for local, lasting, tracked in mapping:
        label.instance_id_to_global_id_mapping.add(
            local_instance_id=local, global_instance_id=lasting, is_tracked=tracked
        )
    return made


def write(path, messages):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for message in messages:
            tfrecord.write_record(file, message.SerializeToString())
    return path


def read(path):
    with path.open("rb") as file:
        return [
            pb.Frame.FromString(data)
            for _, data in tfrecord.read_records(file, 0, path.stat().st_size)
        ]


def write_v2(split, frames):
    """The same segment as Parquet components, with their rows shuffled."""
    from waymo_open_dataset import v2
    from waymo_open_dataset.v2.perception import base, context, lidar

    def matrix(kind, holder, data):
        message = kind.FromString(zlib.decompress(data))
        return holder(values=np.array(message.data[:], np.float32), shape=list(message.shape.dims))

    def partial(kind, **fields):
        return kind(**dict.fromkeys(f.name for f in dataclasses.fields(kind)) | fields)

    name, rows = frames[0].context.name, defaultdict(list)
    for c in frames[0].context.camera_calibrations:
        key, extrinsic = (
            base.SegmentCameraKey(name, c.name),
            v2.column_types.Transform(c.extrinsic.transform[:]),
        )
        rows["camera_calibration"].append(
            partial(
                v2.CameraCalibrationComponent,
                key=key,
                extrinsic=extrinsic,
                width=c.width,
                height=c.height,
            )
        )
    for c in frames[0].context.laser_calibrations:
        beams = context.BeamInclination(
            min=c.beam_inclination_min,
            max=c.beam_inclination_max,
            values=c.beam_inclinations[:] or None,
        )
        key, extrinsic = (
            base.SegmentLaserKey(name, c.name),
            v2.column_types.Transform(c.extrinsic.transform[:]),
        )
        rows["lidar_calibration"].append(
            v2.LiDARCalibrationComponent(key=key, extrinsic=extrinsic, beam_inclination=beams)
        )
    for each in frames:
        time = each.timestamp_micros
        for image in each.images:
            key, mask = base.CameraKey(name, time, image.name), image.camera_segmentation_label
            rows["camera_image"].append(
                partial(v2.CameraImageComponent, key=key, image=image.image)
            )
            if mask.panoptic_label_divisor:
                ids = mask.instance_id_to_global_id_mapping
                mapping = v2.perception.segmentation.InstanceIdToGlobalIdMapping(
                    local_instance_ids=[m.local_instance_id for m in ids],
                    global_instance_ids=[m.global_instance_id for m in ids],
                    is_tracked=[m.is_tracked for m in ids],
                )
                fields = {
                    f: getattr(mask, f)
                    for f in ("panoptic_label_divisor", "panoptic_label", "sequence_id")
                }
                rows["camera_segmentation"].append(
                    partial(
                        v2.CameraSegmentationLabelComponent,
                        key=key,
                        instance_id_to_global_id_mapping=mapping,
                        **fields,
                    )
                )
        for entry in each.camera_labels:
            for label in entry.labels:
                box = v2.column_types.BoxAxisAligned2d(
                    center=v2.column_types.Vec2d(label.box.center_x, label.box.center_y),
                    size=v2.column_types.Vec2d(label.box.length, label.box.width),
                )
                key = base.CameraLabelKey(name, time, entry.name, label.id)
                rows["camera_box"].append(
                    partial(v2.CameraBoxComponent, key=key, box=box, type=label.type)
                )
        for laser in each.lasers:
            key, echoes = (
                base.LaserKey(name, time, laser.name),
                (laser.ri_return1, laser.ri_return2),
            )
            ranges = [
                matrix(pb.MatrixFloat, lidar.RangeImage, e.range_image_compressed) for e in echoes
            ]
            pixels = [
                matrix(
                    pb.MatrixInt32, lidar.CameraProjectionRangeImage, e.camera_projection_compressed
                )
                for e in echoes
            ]
            rows["lidar"].append(v2.LiDARComponent(key, *ranges))
            rows["lidar_camera_projection"].append(v2.LiDARCameraProjectionComponent(key, *pixels))
    for tag, components in rows.items():
        random.Random(0).shuffle(components)
        table = pa.Table.from_pylist(
            [c.to_flatten_dict() for c in components], components[0].schema()
        )
        (split / tag).mkdir(parents=True, exist_ok=True)
        pq.write_table(table, split / tag / f"{name}.parquet")
