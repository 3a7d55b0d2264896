"""One video of blocks, as the tf.Example that MOVi would store."""

from collections.abc import Iterable

import cv2
import numpy as np
from jaxtyping import Float, UInt16

from savipp_core import boxes
from savipp_pipelines.formats import example_pb2 as pb
from savipp_pipelines.formats import varints
from savipp_pipelines.simulator.blocks import SIZE, Case, make_blocks
from savipp_pipelines.simulator.camera import backward_flow, render, visible_boxes
from savipp_pipelines.simulator.raycast import World

_PERIOD = 1 / 12


def simulate_video(name: str, rng: np.random.Generator, frames: int, case: Case) -> pb.Example:
    scene, camera = make_blocks(rng, case, frames * _PERIOD)
    world = World(scene.things)
    times = np.arange(frames) * _PERIOD
    views = [render(scene, world, t, camera, rng) for t in times]
    depth, depth_range = _quantise(np.array([view.hits.distance for view in views]))
    flow, flow_range = _quantise(
        np.array(
            [
                backward_flow(view, scene, world, t, _PERIOD, camera)
                for view, t in zip(views, times, strict=True)
            ]
        )
    )
    seen = [visible_boxes(view) for view in views]
    tracks = [[t for t in range(frames) if i in seen[t]] for i in range(len(scene.things))]
    corners = np.reshape([seen[t][i] for i, track in enumerate(tracks) for t in track], (-1, 4))
    features = {
        "video": _pngs(view.image[..., ::-1] for view in views),  # OpenCV writes from BGR
        "segmentations": _pngs(view.objects.astype(np.uint8) for view in views),
        "depth": _pngs(depth.reshape(frames, SIZE, SIZE)),
        "backward_flow": _integers(flow),
        "metadata/video_name": pb.Feature(bytes_list=pb.BytesList(value=[name.encode()])),
        "metadata/depth_range": _floats(depth_range),
        "metadata/backward_flow_range": _floats(flow_range),
        "instances/bboxes/ragged_flat_values": _floats(boxes.from_pixels(corners, (SIZE, SIZE))),
        "instances/bbox_frames/ragged_flat_values": _integers([t for ts in tracks for t in ts]),
        "instances/bbox_frames/ragged_row_lengths_0": _integers([len(ts) for ts in tracks]),
    }
    return pb.Example(features=pb.Features(feature=features))


def _quantise(
    values: Float[np.ndarray, " *shape"],
) -> tuple[UInt16[np.ndarray, " *shape"], Float[np.ndarray, "2"]]:
    low, high = values.min(), values.max()
    steps = np.round((values - low) / max(high - low, 1e-9) * 65535)
    return steps.astype(np.uint16), np.array([low, high])


def _pngs(images: Iterable[np.ndarray]) -> pb.Feature:
    encoded = [cv2.imencode(".png", image)[1].tobytes() for image in images]
    return pb.Feature(bytes_list=pb.BytesList(value=encoded))


def _floats(values: np.ndarray) -> pb.Feature:
    return pb.Feature(float_list=pb.Packed(value=values.astype("<f4").tobytes()))


def _integers(values: np.ndarray | list[int]) -> pb.Feature:
    return pb.Feature(int64_list=pb.Packed(value=varints.encode(np.asarray(values))))
