"""Reading a prepared dataset."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import overload

import numpy as np
from jaxtyping import Bool, Float32, Int64, UInt8, UInt16

from savipp_core import shard, storage
from savipp_core.cache import local_copy
from savipp_core.errors import Message, SavippError, some_of
from savipp_core.hashing import file_digest
from savipp_core.manifest import VideoEntry, read_manifest


class Video:
    """One segment. Pixels and depth are read from the shard at each access."""

    def __init__(self, entry: VideoEntry, folder: str) -> None:
        self.entry = entry
        self.name = entry.name
        self.size = entry.size
        self.location = storage.join(folder, entry.shard)
        self._path = Path(self.location).absolute()  # a user's code may change the directory
        self._copy: Path | None = None

    def __len__(self) -> int:
        return self.entry.counts.frames

    def __repr__(self) -> str:
        return f"Video({self.name!r}, {len(self)} frames)"

    @cached_property
    def index(self) -> shard.VideoIndex:
        return shard.read_index(self.local_shard)

    @property
    def timestamps_us(self) -> Int64[np.ndarray, " time"]:
        return self.index.timestamps_us

    @property
    def boxes(self) -> Float32[np.ndarray, "time tracks 4"]:
        return self.index.boxes

    @property
    def track_ids(self) -> tuple[str, ...]:
        return self.index.track_ids

    @property
    def classes(self) -> tuple[str, ...]:
        return self.index.classes

    @property
    def labelled(self) -> Bool[np.ndarray, " time"]:
        return self.index.labelled

    @property
    def frames(self) -> UInt8[np.ndarray, "time height width 3"]:
        return self._stack("image")

    @property
    def depth(self) -> Float32[np.ndarray, "time height width"]:
        """Holds metres as `manifest.depth` defines them, and 0 where there is no return."""
        return shard.stack_depth(self.read(0, len(self)), self.index.camera_size, self.size)

    @property
    def flow(self) -> Float32[np.ndarray, "time height width 2"]:
        return self._stack("flow")

    @property
    def masks(self) -> UInt16[np.ndarray, "time height width"]:
        """Holds object ids. They are all 0 in a frame where `index.masked` is false."""
        return self._stack("mask")

    @property
    def class_maps(self) -> UInt8[np.ndarray, "time height width"]:
        return self._stack("class_map", shard.IGNORED)

    @property
    def ignored(self) -> Bool[np.ndarray, "time height width"]:
        """Marks the pixels whose truth is unknown: void, crowds and ignore regions."""
        return shard.stack_ignored(self.read(0, len(self)), self.size)

    def _stack(self, part: str, missing: int = 0) -> np.ndarray:
        return shard.stack(self.read(0, len(self)), part, missing)

    def read(self, start: int, stop: int) -> list[shard.StoredFrame]:
        """Returns a window of frames, without reading the rest of the shard."""
        return shard.read_frames(self.local_shard, range(len(self))[start:stop])

    def boxes_in(self, start: int, stop: int) -> shard.TrackBoxes:
        """Returns the boxes of a window, for the tracks that are in it."""
        return self.index.boxes_in(start, stop)

    @property
    def local_shard(self) -> Path:
        """Returns the shard on this machine.

        Random reads from a bucket are slow, so it is copied.
        """
        if not storage.is_remote(self.location):
            return self._path
        if self._copy is None or not self._copy.exists():
            self._copy = local_copy(self.location, self.entry.sha256, self.entry.bytes)
        return self._copy

    def damage(self) -> str | None:
        """Says how the shard departs from the manifest, if it does."""
        if storage.size_of(self.location) is None:
            return self._damaged()
        if storage.is_remote(self.location):
            intact = storage.crc32c(self.location) == self.entry.crc32c
        else:
            intact = file_digest(Path(self.location)) == self.entry.sha256
        return None if intact else self._damaged()

    def _damaged(self) -> Message:
        is_missing = storage.size_of(self.location) is None
        return f"{self.location} {'is missing' if is_missing else 'was altered'}"


class Dataset(Sequence[Video]):
    """The videos of a prepared dataset, in order of name."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = os.fspath(folder)
        self.manifest = read_manifest(self.folder)
        self.size = self.manifest.videos[0].size
        shards = self.manifest.location or self.folder
        self._videos = [Video(entry, shards) for entry in self.manifest.videos]

    def __len__(self) -> int:
        return len(self._videos)

    @overload
    def __getitem__(self, position: int) -> Video: ...
    @overload
    def __getitem__(self, position: slice) -> list[Video]: ...
    def __getitem__(self, position: int | slice) -> Video | list[Video]:
        return self._videos[position]

    @property
    def names(self) -> list[str]:
        return [video.name for video in self]

    def damage(self) -> list[str]:
        with ThreadPoolExecutor(8) as threads:
            return [problem for problem in threads.map(Video.damage, self) if problem]

    def check(self) -> None:
        """Refuses a dataset whose shards are not those of its manifest."""
        if problems := self.damage():
            raise SavippError(
                f"{self.folder} does not match its manifest: {some_of(problems)}. "
                "Run prepare again; it redoes only those shards."
            )


def check_splits(datasets: Sequence[Dataset]) -> None:
    """Refuses damaged datasets, and a segment that is in two of them."""
    for position, dataset in enumerate(datasets):
        dataset.check()
        for other in datasets[:position]:
            if shared := dataset.manifest.videos_among(other.manifest.content_hashes):
                raise SavippError(
                    f"{other.folder} and {dataset.folder} both hold frames of {some_of(shared)}. "
                    "A segment belongs to one split only."
                )
