"""One simulated drive, as the Frame messages of a Waymo segment."""

import uuid
from collections.abc import Iterator

import cv2
import deflate
import numpy as np
import simplejpeg
from jaxtyping import Float32, Float64

from savipp_pipelines.formats import varints
from savipp_pipelines.formats import waymo_pb2 as pb
from savipp_pipelines.formats.waymo_sensors import LASERS
from savipp_pipelines.simulator.camera import Rendering, render, visible_boxes
from savipp_pipelines.simulator.lidar import NO_RETURN, Return, sweep
from savipp_pipelines.simulator.raycast import World
from savipp_pipelines.simulator.rig import Laser, Rig
from savipp_pipelines.simulator.shapes import LABEL_TYPES
from savipp_pipelines.simulator.street import make_street

_PERIOD_US = 100_000
_DRIFT_US = (-400, 401)  # a frame; the worst real clocks gain or lose about 330
_EPOCH_US = 1_550_000_000_000_000
_GLOBAL_SHUTTER = 5
_PANOPTIC_DIVISOR = 1000


def simulate_segment(
    name: str, rng: np.random.Generator, frames: int, rig: Rig, masks: bool = False
) -> Iterator[pb.Frame]:
    scene = make_street(rng, frames * _PERIOD_US / 1e6)
    world = World(scene.things)
    track_ids = [str(uuid.UUID(bytes=rng.bytes(16), version=4)) for _ in scene.things]
    start_us = _EPOCH_US + int(rng.integers(10**13))
    period_us = _PERIOD_US + int(np.random.default_rng(start_us).integers(*_DRIFT_US))
    context = _context(name, rig)
    for tick in range(frames):
        seconds = tick * _PERIOD_US / 1e6
        vehicle = scene.vehicle_pose(seconds)
        frame = pb.Frame(
            context=context,
            timestamp_micros=start_us + tick * period_us + int(rng.integers(-50, 51)),
            pose=pb.Transform(transform=vehicle.ravel()),
        )
        for camera in rig.cameras:
            view = render(scene, world, seconds, camera, rng)
            jpeg = simplejpeg.encode_jpeg(view.image, quality=85, colorsubsampling="420")
            taken = frame.timestamp_micros / 1e6
            frame.images.add(name=camera.id, image=jpeg, pose=frame.pose, pose_timestamp=taken)
            if masks:
                frame.images[-1].camera_segmentation_label.CopyFrom(_panoptic(view, name))
            frame.camera_labels.add(name=camera.id, labels=_labels(view, world, track_ids))
        for laser in rig.lasers:
            returns = sweep(scene, world, seconds, laser, rig.cameras, rng)
            first, second = (_range_image(each, rig, rng) for each in returns)
            if laser.id == LASERS["top"]:
                first.range_image_pose_compressed = _floats(_cell_poses(vehicle, laser, rig, rng))
            frame.lasers.add(name=laser.id, ri_return1=first, ri_return2=second)
        yield frame


def _context(name: str, rig: Rig) -> pb.Context:
    context = pb.Context(name=name)
    for camera in rig.cameras:
        context.camera_calibrations.add(
            name=camera.id,
            intrinsic=[camera.focal, camera.focal, *camera.centre[::-1], 0, 0, 0, 0, 0],
            extrinsic=pb.Transform(transform=camera.extrinsic.ravel()),
            width=camera.width,
            height=camera.height,
            rolling_shutter_direction=_GLOBAL_SHUTTER,
        )
    # Real files do not list their sensors in order either.
    for laser in reversed(rig.lasers):
        context.laser_calibrations.add(
            name=laser.id,
            beam_inclinations=laser.mount.inclinations,
            beam_inclination_min=laser.mount.inclination_range[0],
            beam_inclination_max=laser.mount.inclination_range[1],
            extrinsic=pb.Transform(transform=laser.mount.extrinsic),
        )
    return context


def _labels(view: Rendering, world: World, track_ids: list[str]) -> Iterator[pb.Label]:
    for thing, (left, top, right, bottom) in visible_boxes(view).items():
        box = pb.Box(
            center_x=(left + right) / 2,
            center_y=(top + bottom) / 2,
            length=right - left,
            width=bottom - top,
        )
        yield pb.Label(box=box, type=LABEL_TYPES[world.kinds[thing]], id=track_ids[thing])


def _panoptic(view: Rendering, sequence: str) -> pb.Segmentation:
    """As in real files, instance ids hold for one image, and a mapping gives the lasting ones."""
    lasting = np.flatnonzero(np.bincount(np.append(view.objects, 0)))
    values = view.kinds * _PANOPTIC_DIVISOR + np.searchsorted(lasting, view.objects)
    return pb.Segmentation(
        panoptic_label_divisor=_PANOPTIC_DIVISOR,
        panoptic_label=cv2.imencode(".png", values.astype(np.uint16))[1].tobytes(),
        instance_id_to_global_id_mapping=[
            pb.InstanceMapping(local_instance_id=local, global_instance_id=thing, is_tracked=True)
            for local, thing in enumerate(lasting.tolist())
            if thing
        ],
        sequence_id=sequence,
    )


def _range_image(echo: Return, rig: Rig, rng: np.random.Generator) -> pb.RangeImage:
    # Range, intensity, elongation, and -1 for "outside any no-label zone".
    channels = np.full((*echo.ranges.shape, 4), NO_RETURN, np.float32)
    channels[..., 0] = echo.ranges
    for channel, levels in ((1, 1024), (2, 16)):
        value = rng.integers(levels, size=echo.ranges.shape) / levels if rig.realistic_bulk else 0.5
        np.copyto(channels[..., channel], value, where=echo.ranges > 0)
    return pb.RangeImage(
        range_image_compressed=_floats(channels),
        camera_projection_compressed=_compressed(
            varints.encode(echo.projection), echo.projection.shape
        ),
    )


def _cell_poses(
    vehicle: Float64[np.ndarray, "4 4"], laser: Laser, rig: Rig, rng: np.random.Generator
) -> Float32[np.ndarray, "rows columns 6"]:
    """Returns roll, pitch, yaw and position for each cell.

    The whole sweep happens in one instant.
    """
    still = np.array([0, 0, np.arctan2(vehicle[1, 0], vehicle[0, 0]), *vehicle[:3, 3]], np.float32)
    poses = np.tile(still, (laser.rows, laser.columns, 1))
    if rig.realistic_bulk:
        poses += rng.standard_normal(poses.shape, np.float32) * np.float32(1e-5)
    return poses


def _floats(matrix: Float32[np.ndarray, "rows columns channels"]) -> bytes:
    return _compressed(matrix.tobytes(), matrix.shape)


def _compressed(data: bytes, shape: tuple[int, ...]) -> bytes:
    message = pb.Matrix(data=data, shape=pb.MatrixShape(dims=shape))
    return bytes(deflate.zlib_compress(message.SerializeToString(), 1))
