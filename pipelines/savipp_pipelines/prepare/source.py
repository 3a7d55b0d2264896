"""What a source gives the pipeline. A new dataset is one module that implements `Source`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float32

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.manifest import Parameters
from savipp_core.shard import StoredFrame
from savipp_pipelines.prepare.options import PrepareParams

MAX_IMAGE_PIXELS = 1 << 26


class File(NamedTuple):
    path: str
    member: str | None = None  # with its offset and size, if the file is an archive
    offset: int = 0
    size: int | None = None


@dataclass(frozen=True)
class Unit:
    """One piece of work, such as a segment. It holds paths, and is all that Beam passes around."""

    label: str
    files: tuple[File, ...]
    name: str = ""  # of its video, if the files do not say
    expected_videos: int | None = None
    problem: str | None = None  # what is wrong with it, if listing the inputs already showed that


class Moment(NamedTuple):
    timestamp_us: int
    has_image: bool = True
    has_mask: bool = False


class Label(NamedTuple):
    track_id: str
    category: str
    box: Float32[np.ndarray, "4"]


class Frame(NamedTuple):
    stored: StoredFrame
    camera_size: tuple[int, int]
    labels: Sequence[Label] | None  # None if nobody labelled the frame; empty if nothing is in it


@dataclass(frozen=True)
class Segment:
    """One video. Its timeline is known first, so that only the frames we keep are decoded."""

    name: str
    rate_hz: float
    timeline: Sequence[Moment]
    decode: Callable[[Sequence[int]], Iterator[Frame]]  # takes positions in the timeline
    mask_tracks: tuple[str, ...] = ()  # the track that each mask id stands for, from id 1


class Source(Protocol):
    def parameters(self, params: PrepareParams) -> Parameters: ...
    def find(self, inputs: Sequence[str], params: PrepareParams) -> list[Unit]: ...
    def read(self, unit: Unit, parameters: Parameters) -> Iterator[Segment]: ...


def files_named(pattern: str) -> list[str]:
    """The files that an input stands for: itself, a folder's own files, or a glob's matches."""
    if storage.size_of(pattern) is not None:
        return [pattern]
    return visible(storage.files_in(pattern) or storage.matching(pattern))


def visible(paths: Sequence[str]) -> list[str]:
    """Without hidden files, such as the "._" twins that macOS leaves beside copies."""
    return [path for path in paths if not file_name(path).startswith(".")]


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "."


def check_pixels(height: int, width: int) -> None:
    if height * width > MAX_IMAGE_PIXELS:
        raise SavippError(
            f"an image claims {height}x{width} pixels, and the limit is {MAX_IMAGE_PIXELS:,}"
        )
