"""What a source gives the pipeline. A new dataset is one module that implements `Source`."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float32

from savipp_core import storage
from savipp_core.manifest import Parameters
from savipp_core.shard import StoredFrame
from savipp_pipelines.prepare.options import PrepareParams

_GLANCE = 1009  # a step between values that is enough to see that most pictures are not blank


class File(NamedTuple):
    path: str
    member: str | None = None  # with its offset and size, if the file is an archive
    offset: int = 0
    size: int | None = None
    role: str = ""  # what it is to the source, such as "image" or "labels"
    frame: int | None = None  # which frame it belongs to, if the source worked that out in listing


@dataclass(frozen=True)
class Unit:
    """One piece of work, such as a segment. It holds paths, and is all that Beam passes around."""

    label: str
    files: tuple[File, ...]
    name: str = ""  # of its video, if the files do not say
    expected_videos: int | None = None
    ticks: tuple[int, ...] = ()  # of its files, if only the whole input shows the frame rate
    rate_hz: float | None = None  # if it differs from unit to unit
    span: tuple[int | None, int | None] = (None, None)  # the frames to take, where a file has many
    frame_names: tuple[str, ...] = ()  # of all of a folder's frames, whichever are taken
    problem: str | None = None  # what is wrong with it, if listing the inputs already showed that

    def paths(self, role: str) -> list[str]:
        return [file.path for file in self.files if file.role == role]


class Moment(NamedTuple):
    timestamp_us: int
    has_image: bool = True
    has_mask: bool = False
    has_labels: bool = False  # where the source knows that before it decodes the frame


class Label(NamedTuple):
    track_id: str
    category: str
    box: Float32[np.ndarray, "4"]
    mask_id: int | None = None  # in this frame's mask; 0 if it has none, and None if unknown


class Frame(NamedTuple):
    stored: StoredFrame
    camera_size: tuple[int, int]
    labels: Sequence[Label] | None  # None if nobody labelled the frame; empty if nothing is in it
    content_hash: str | None = None  # by which the frame is known in another dataset


@dataclass(frozen=True)
class Segment:
    """One video. Its timeline is known first, so that only the frames we keep are decoded."""

    name: str
    rate_hz: float
    timeline: Sequence[Moment]
    decode: Callable[[Sequence[int]], Iterator[Frame]]  # takes positions in the timeline
    mask_tracks: tuple[str, ...] = ()  # the track that each mask id stands for, from id 1
    content_hash: str | None = None  # for a video that always comes whole, in place of its frames'
    crc32c: str | None = None  # of the unit's one file, if the timeline took reading all of it
    hashes_frames: bool = True  # whether `decode` gives each frame a `content_hash`


class Source(Protocol):
    @property
    def SETTINGS(self) -> tuple[str, ...]:
        """Returns those of `PrepareParams` that only some sources take."""

    def find(
        self, inputs: Sequence[str], params: PrepareParams
    ) -> tuple[Parameters, list[Unit]]: ...

    def read(self, unit: Unit, parameters: Parameters) -> Iterator[Segment]: ...


def content_hash(content: bytes | np.ndarray) -> str | None:
    """Is the same whatever the file's name and the size prepared.

    A blank picture proves nothing.
    """
    if isinstance(content, np.ndarray):
        values = content.ravel()
        if np.ptp(values[::_GLANCE]) == 0 and np.ptp(values) == 0:
            return None
        return hashlib.sha256(values.data).hexdigest()[:16]
    return hashlib.sha256(content).hexdigest()[:16]


def files_named(pattern: str) -> list[str]:
    """Returns the files that an input stands for: itself, a folder's own files, or a glob's
    matches."""
    found = storage.files_named(pattern)
    return found if found == [pattern] else visible(found)


def visible(paths: Sequence[str]) -> list[str]:
    """Leaves out hidden files, such as the "._" twins that macOS leaves beside copies."""
    return [path for path in paths if not file_name(path).startswith(".")]


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "."
