"""The shard format: one ArrayRecord file a video, with a record a frame and the index last.

Every record is a safetensors buffer, so any frame can be read alone.
"""

import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import google_crc32c
import numpy as np
import safetensors.numpy
from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter
from jaxtyping import Bool, Float32, Int32, Int64, UInt8, UInt16

from savipp_core.errors import SavippError, check_format, gist
from savipp_core.images import Image, Size, decode_picture
from savipp_core.points import Crop, Points, rasterise

FORMAT_VERSION = 2  # of a shard
IGNORED = 255
ClassMaps = UInt8[np.ndarray, "time height width"]
_TEXT = ("name", "camera_size", "track_ids", "classes", "masks_follow_tracks", "mask_ids")
_ARRAYS = ("timestamps_us", "ticks", "labelled", "masked")


class StoredFrame(NamedTuple):
    """What a source has for one frame, at the dataset's size. Each part may be missing."""

    image: Image | None = None
    points: Points | None = None
    dense_depth: Float32[np.ndarray, "height width"] | None = None
    flow: Float32[np.ndarray, "height width 2"] | None = None  # from the frame before; row, column
    mask: UInt16[np.ndarray, "height width"] | None = None  # object ids, and 0 for background
    class_map: UInt8[np.ndarray, "height width"] | None = None  # with IGNORED for no class
    ignored: Bool[np.ndarray, "height width"] | None = None  # void, crowds and ignore regions
    jpeg: bytes | None = None  # a file that decodes to `image`, to be written in its place


class BoxList(NamedTuple):
    """A video's boxes in order of time. A table of frames by tracks would be mostly empty."""

    box_times: Int32[np.ndarray, " boxes"]
    box_tracks: Int32[np.ndarray, " boxes"]
    box_corners: Float32[np.ndarray, "boxes 4"]


class TrackBoxes(NamedTuple):
    """The boxes of some of a video's tracks, in a stretch of its frames."""

    tracks: Int64[np.ndarray, " tracks"]  # places in `track_ids`, `classes` and `mask_ids`
    boxes: Float32[np.ndarray, "time tracks 4"]


@dataclass(frozen=True)
class VideoIndex:
    """Everything about a video but its pixels and points."""

    name: str
    camera_size: Size
    track_ids: tuple[str, ...]
    classes: tuple[str, ...]
    masks_follow_tracks: bool  # whether mask id i + 1 is track i
    timestamps_us: Int64[np.ndarray, " time"]
    ticks: Int64[np.ndarray, " time"]  # frame periods since the first frame; a jump is a gap
    labelled: Bool[np.ndarray, " time"]
    masked: Bool[np.ndarray, " time"]  # has a mask or a class map
    box_list: BoxList
    mask_ids: tuple[int, ...] = ()  # each track's, or 0, if the source says which mask is whose

    @functools.cached_property
    def boxes(self) -> Float32[np.ndarray, "time tracks 4"]:
        """Is the whole table. `boxes_in` costs only as much as its stretch."""
        return self.boxes_in(0, len(self.ticks), every_track=True).boxes

    def boxes_in(self, start: int, stop: int, every_track: bool = False) -> TrackBoxes:
        """Returns the tracks that have a box in these frames, or all if masks follow tracks."""
        stop = min(stop, len(self.ticks))
        first, last = np.searchsorted(self.box_list.box_times, np.array([start, stop], np.int32))
        times, owners, corners = (part[first:last] for part in self.box_list)
        every_track = every_track or self.masks_follow_tracks
        tracks = np.arange(len(self.track_ids)) if every_track else np.unique(owners).astype(int)
        table = np.zeros((stop - start, len(tracks), 4), np.float32)
        table[times - start, np.searchsorted(tracks, owners)] = corners
        return TrackBoxes(tracks, table)


class ShardWriter:
    def __init__(self, path: Path) -> None:
        self._writer = ArrayRecordWriter(str(path), "group_size:1,zstd:1")
        self.frames_crc32c = 0  # unlike the file's own, it depends on the frames' values alone

    def add(self, frame: StoredFrame) -> None:
        arrays = {name: part for name, part in frame._asdict().items() if part is not None}
        if frame.points is not None:
            arrays |= arrays.pop("points")._asdict()
        jpeg = arrays.pop("jpeg", None)
        for array in map(np.ascontiguousarray, arrays.values()):
            self.frames_crc32c = google_crc32c.extend(self.frames_crc32c, array)
        if jpeg is not None:
            del arrays["image"]
            arrays["jpeg"] = np.frombuffer(jpeg, np.uint8)
        self._write(arrays)

    def finish(self, index: VideoIndex) -> None:
        text = {name: getattr(index, name) for name in _TEXT}
        encoded = json.dumps({"format_version": FORMAT_VERSION, **text}).encode()
        arrays = {name: getattr(index, name) for name in _ARRAYS} | index.box_list._asdict()
        self._write({"text": np.frombuffer(encoded, np.uint8), **arrays})
        with _writing():
            self._writer.close()

    def _write(self, arrays: dict[str, np.ndarray]) -> None:
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        with _writing():
            self._writer.write(safetensors.numpy.save(contiguous))


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # ArrayRecord's word for a full disk too
        raise OSError(f"Cannot write a shard: {gist(error)}") from None


def read_index(path: Path) -> VideoIndex:
    (arrays,) = _read(path, [-1])
    text = json.loads(arrays.pop("text").tobytes())
    check_format("shard", text["format_version"], FORMAT_VERSION, path)
    if "boxes" in arrays:  # format 1 stored the whole table
        times, tracks = np.nonzero((table := arrays.pop("boxes")).any(axis=-1))
        listed = BoxList(times.astype(np.int32), tracks.astype(np.int32), table[times, tracks])
    else:
        listed = BoxList(*map(arrays.pop, BoxList._fields))
    return VideoIndex(
        box_list=listed,
        name=text["name"],
        camera_size=tuple(text["camera_size"]),
        track_ids=tuple(text["track_ids"]),
        classes=tuple(text["classes"]),
        masks_follow_tracks=text["masks_follow_tracks"],
        mask_ids=tuple(text.get("mask_ids", ())),
        **arrays,
    )


def read_frames(path: Path, positions: Sequence[int]) -> list[StoredFrame]:
    frames = []
    for arrays in _read(path, positions):
        points = Points(*map(arrays.pop, Points._fields)) if "metres" in arrays else None
        if "jpeg" in arrays:
            arrays["image"] = decode_picture(arrays.pop("jpeg").tobytes(), f"{path}'s frame")
        frames.append(StoredFrame(points=points, jpeg=None, **arrays))
    return frames


def stack(frames: Sequence[StoredFrame], part: str, missing: int = 0) -> np.ndarray:
    """Returns one part of several frames, filled with `missing` where a frame lacks it."""
    arrays = [getattr(frame, part) for frame in frames]
    sample = next((array for array in arrays if array is not None), None)
    if sample is None:
        raise SavippError(f"These frames have no {part.replace('_', ' ')}")
    return np.stack([np.full_like(sample, missing) if a is None else a for a in arrays])


def stack_ignored(
    frames: Sequence[StoredFrame], size: Size
) -> Bool[np.ndarray, "time height width"]:
    none = np.zeros(size, bool)
    return np.stack([none if frame.ignored is None else frame.ignored for frame in frames])


def stack_depth(
    frames: Sequence[StoredFrame], camera_size: Size, size: Size, crop: Crop | None = None
) -> Float32[np.ndarray, "time height width"]:
    """Returns the points in `crop` as images, or the dense depth, or else zeros."""
    depth = np.zeros((len(frames), *size), np.float32)
    for time, frame in enumerate(frames):
        if frame.points is not None:
            depth[time] = rasterise(frame.points, camera_size, size, crop)
        elif frame.dense_depth is not None:
            depth[time] = frame.dense_depth
    return depth


def _read(path: Path, positions: Iterable[int]) -> list[dict[str, np.ndarray]]:
    # Windows are read at random, so reading ahead would be wasted.
    reader = ArrayRecordReader(str(path), "readahead_buffer_size:0,max_parallelism:0")
    try:
        # A truncated file raises nothing: it claims to hold no records.
        if reader.ok():
            records = []
            for position in positions:
                reader.seek(position % reader.num_records())
                records.append(safetensors.numpy.load(reader.read()))
            reader.close()
            return records
    except (RuntimeError, IndexError):
        pass
    raise SavippError(f"The shard {path} is missing or damaged. Run prepare again.")
