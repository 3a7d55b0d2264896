"""MOVi-A to E, from the TFRecord shards that TensorFlow Datasets made."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from google.protobuf.message import DecodeError

from savipp_core import boxes, storage
from savipp_core.errors import SavippError, some_of
from savipp_core.images import Size, resize, resize_bilinear, resize_flow, resize_labels
from savipp_core.manifest import Parameters
from savipp_core.shard import StoredFrame
from savipp_pipelines.formats import example_pb2, tfrecord, varints
from savipp_pipelines.prepare.decoding import decode_png
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.prepare.source import (
    File,
    Frame,
    Label,
    Moment,
    Segment,
    Unit,
    content_hash,
    file_name,
    files_named,
    folder_of,
)

SETTINGS = ()
_RATE_HZ = 12
_SHARD = re.compile(r"(?P<stem>.+-(?P<split>\w+))\.tfrecord-(?P<number>\d+)-of-(?P<count>\d+)")
_NEEDED = (
    *("video", "segmentations", "depth", "backward_flow", "metadata/video_name"),
    *("metadata/depth_range", "metadata/backward_flow_range"),
    *("instances/bboxes/ragged_flat_values", "instances/bbox_frames/ragged_flat_values"),
    "instances/bbox_frames/ragged_row_lengths_0",
)

Features = Mapping[str, example_pb2.Feature]


def _parameters(params: PrepareParams) -> Parameters:
    # Flow is the motion from one stored frame to the next, so frames cannot be left out.
    if params.fps not in (None, _RATE_HZ):
        raise SavippError(f"MOVi keeps its {_RATE_HZ} fps")
    size, camera = params.parsed_size((128, 128)), params.chosen_camera(["front"])
    return Parameters(source="movi", camera=camera, size=size, fps=_RATE_HZ)


def find(inputs: Sequence[str], params: PrepareParams) -> tuple[Parameters, list[Unit]]:
    parameters = _parameters(params)
    paths = [path for given in inputs for path in files_named(given)]
    shards = [(path, match) for path in paths if (match := _SHARD.fullmatch(file_name(path)))]
    if not shards:
        raise SavippError(f"{some_of(inputs)}: no MOVi shard (*.tfrecord-00000-of-N) is there")
    if len(stems := sorted({match["stem"] for _, match in shards})) > 1:
        raise SavippError(
            f"The input mixes {some_of(stems)}. Name one split, as in '{stems[0]}.tfrecord-*'."
        )
    path, first = shards[0]
    lengths = _shard_lengths(storage.join(folder_of(path), "dataset_info.json"), first["split"])
    units = [
        Unit(path, (File(path),), stems[0], lengths.get(int(match["number"])))
        for path, match in shards
    ]
    for number in sorted(set(range(int(first["count"]))) - {int(m["number"]) for _, m in shards}):
        name = f"{stems[0]}.tfrecord-{number:05d}-of-{first['count']}"
        units.append(Unit(storage.join(folder_of(path), name), (), problem="the shard is missing"))
    return parameters, units


def read(unit: Unit, parameters: Parameters) -> Iterator[Segment]:
    (file,) = unit.files
    assert parameters.size is not None
    with storage.open_read(file.path) as stream:
        for offset, payload in tfrecord.read_records(stream, 0, storage.size_of(file.path) or 0):
            try:
                features = example_pb2.Example.FromString(payload).features.feature
                if missing := [key for key in _NEEDED if key not in features]:
                    raise ValueError(f"it has no {missing[0]}")
                yield _segment(features, unit.name, parameters.size)
            except (DecodeError, ValueError, IndexError) as error:
                raise SavippError(f"not a MOVi video at offset {offset}: {error}") from None


def _shard_lengths(path: str, split: str) -> dict[int, int]:
    if storage.size_of(path) is None:
        return {}
    try:
        splits = {
            s["name"]: s["shardLengths"] for s in json.loads(storage.read_bytes(path))["splits"]
        }
    except (ValueError, KeyError, TypeError):
        raise SavippError(f"{path} does not list the dataset's splits") from None
    return dict(enumerate(map(int, splits.get(split, ()))))


def _segment(features: Features, stem: str, size: Size) -> Segment:
    images, masks, depths = (
        np.stack([decode_png(png) for png in features[key].bytes_list.value])
        for key in ("video", "segmentations", "depth")
    )
    count, height, width = masks.shape
    depths = resize_bilinear(_rescale(depths, _floats(features, "metadata/depth_range")), size)
    flows = _integers(features, "backward_flow").reshape(count, height, width, 2)
    flows = resize_flow(_rescale(flows, _floats(features, "metadata/backward_flow_range")), size)
    lengths = _integers(features, "instances/bbox_frames/ragged_row_lengths_0")
    tracks = tuple(str(number) for number in range(1, len(lengths) + 1))
    labels: list[list[Label]] = [[] for _ in range(count)]
    for track, time, box in zip(
        np.repeat(tracks, lengths).tolist(),
        _integers(features, "instances/bbox_frames/ragged_flat_values"),
        boxes.clip_to_frame(
            _floats(features, "instances/bboxes/ragged_flat_values").reshape(-1, 4)
        ),
        strict=True,
    ):
        labels[time].append(Label(track, "object", box))

    def decode(positions: Sequence[int]) -> Iterator[Frame]:
        for t in positions:
            stored = StoredFrame(
                image=resize(images[t], size),
                dense_depth=depths[t],
                flow=flows[t],
                mask=resize_labels(masks[t], size).astype(np.uint16),
            )
            yield Frame(stored, (height, width), labels[t])

    # Video names start again in each split, so the file's stem is part of the name.
    name = f"{stem}-{features['metadata/video_name'].bytes_list.value[0].decode()}"
    timeline = [Moment(t * 1_000_000 // _RATE_HZ, has_mask=True) for t in range(count)]
    return Segment(name, _RATE_HZ, timeline, decode, tracks, content_hash(images[0]))


def _rescale(steps: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Each video has its own range. Step 0 is its least value, and never means "missing"."""
    low, high = bounds.astype(float)
    return (low + (high - low) * (steps / 65535)).astype(np.float32)


def _floats(features: Features, key: str) -> np.ndarray:
    return np.frombuffer(features[key].float_list.value, "<f4")


def _integers(features: Features, key: str) -> np.ndarray:
    return varints.decode(features[key].int64_list.value)
