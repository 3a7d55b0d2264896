"""The manifest: what a dataset holds and where it came from. Without one, there is no dataset."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import Field

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.hashing import json_digest
from savipp_core.params import Record, parse_versioned
from savipp_core.points import DEPTH_DEFINITION, DEPTH_MAP_DEFINITION

FORMAT_VERSION = 3
MANIFEST = "manifest.json"
DATA_PATH = "data.path"  # stands for a study's data in a record, wherever that lies
SIMULATED_PREFIX = "simulated_"
# The names that the simulator gives its videos, by source. Others take their names from the user.
_SIMULATED = {
    "waymo": re.compile(rf"{SIMULATED_PREFIX}(training|validation|test)_\d+_\d{{5,}}"),
    "movi": re.compile(rf"{SIMULATED_PREFIX}[a-z]+_\d+-(training|validation|test)-\d{{5,}}"),
}


class InputFile(Record, frozen=True):
    """A source file, or one member of an archive.

    A relative path starts at the dataset, unless its first part is `DATA_PATH`.
    """

    path: str
    member: str | None = None
    offset: int = 0
    bytes: int
    crc32c: str


class Counts(Record, frozen=True):
    frames_read: int
    frames: int
    labelled_frames: int
    masked_frames: int
    frames_with_flow: int
    frames_without_depth: int
    frames_without_image: int
    gaps: int
    points: int
    tracks: int
    boxes: int
    labelled_frames_left_out: int = 0


class VideoEntry(Record, frozen=True, validate_by_name=True, serialize_by_alias=True):
    name: str
    shard: str = Field(pattern=r"^shards/[\w-]+\.array_record$")
    bytes: int
    crc32c: str
    sha256: str
    size: tuple[int, int]
    counts: Counts
    inputs: tuple[InputFile, ...]
    # By these it is known in another dataset.
    content_hashes: tuple[str, ...] = Field(
        default=(), validation_alias="marks", serialization_alias="marks"
    )
    # From format 3.
    fps: float | None = None  # its own, which may be a little off the dataset's
    span: tuple[int | None, int | None] | None = None  # the frames of its input that it was given
    content_digest: str | None = None  # of its frames and boxes; a copy has the same


class SkippedInput(Record, frozen=True):
    input: str
    reason: str


class Parameters(Record, frozen=True):
    source: str
    camera: str
    size: tuple[int, int] | None  # None keeps the source's own
    fps: float
    map_classes: tuple[str, ...] = ()  # the classes of the class maps, by id
    class_set: str | None = None  # how the source's files number them
    truth: str | None = None  # who or what drew the class maps
    source_fps: float | None = None  # the input's rate, if the user gave it
    depth_scale: float | None = None  # a depth map's value at 1 m


class Manifest(Record, frozen=True):
    kind: Literal["savipp dataset"] = "savipp dataset"
    format_version: int = FORMAT_VERSION
    depth: str = DEPTH_DEFINITION
    parameters: Parameters
    location: str | None = None  # where the shards are, if not beside this manifest
    videos: tuple[VideoEntry, ...]
    skipped: tuple[SkippedInput, ...] = ()

    @property
    def digest(self) -> str:
        """Identifies the contents, wherever the shards and their inputs are kept."""
        return json_digest([video.sha256 for video in self.videos])

    @property
    def inputs_digest(self) -> str:
        """Identifies the source files that were read, wherever they are kept."""
        return json_digest([[(f.bytes, f.crc32c) for f in video.inputs] for video in self.videos])

    @property
    def origin(self) -> str:
        """Returns the data's source, or "simulated" if all of it came from the simulator."""
        source = self.parameters.source
        simulated = [
            source in _SIMULATED and _SIMULATED[source].fullmatch(v.name) for v in self.videos
        ]
        if all(simulated):
            return "simulated"
        return f"{source} and simulated" if any(simulated) else source

    @property
    def content_hashes(self) -> dict[str, tuple[str, ...]]:
        return {video.name: video.content_hashes for video in self.videos}

    def videos_among(self, known: Mapping[str, Sequence[str]]) -> list[str]:
        """Returns those that share content with the `known` videos.

        Format 1 has only names to go by.
        """
        content_hashes = {digest for each in known.values() for digest in each}
        return [
            video.name
            for video in self.videos
            if not content_hashes.isdisjoint(video.content_hashes)
            or (video.name in known and not (video.content_hashes and known[video.name]))
        ]

    def total(self, count: str) -> int:
        return sum(getattr(video.counts, count) for video in self.videos)


def read_manifest(folder: str) -> Manifest:
    path = storage.join(folder, MANIFEST)
    if storage.size_of(path) is None:
        raise SavippError(
            f"{folder} is not a finished dataset: it has no {MANIFEST}. Run `savipp prepare`."
        )
    return parse_versioned(
        Manifest, storage.read_bytes(path), path, "dataset", FORMAT_VERSION, _migrate
    )


def _migrate(record: dict[str, Any]) -> None:
    if record["parameters"].get("depth_scale"):  # format 2 called these distances from the centre
        record["depth"] = DEPTH_MAP_DEFINITION


def write_manifest(folder: str, manifest: Manifest) -> None:
    storage.write_bytes(storage.join(folder, MANIFEST), manifest.model_dump_json(indent=1).encode())


def input_path(folder: str, file: InputFile, data_path: str | None = None) -> str:
    """Returns where an input of the dataset in `folder` is to be found."""
    first, _, rest = file.path.partition("/")
    if first == DATA_PATH:
        path = storage.join(data_path or DATA_PATH, rest)
    else:
        path = file.path if storage.is_remote(file.path) else os.path.join(folder, file.path)
    return path.removesuffix("/.") if storage.is_remote(path) else os.path.normpath(path)
