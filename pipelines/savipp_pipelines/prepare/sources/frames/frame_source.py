"""A unit's pictures on an even clock, whether they are files or the frames of a video file."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from savipp_core import storage
from savipp_core.annotations.labels import VideoLabels
from savipp_core.annotations.reading import companions, read_labels
from savipp_core.annotations.records import Footage
from savipp_core.errors import SavippError
from savipp_core.frame_files import find_sequences, only_sequence
from savipp_core.images import Image, decode_picture
from savipp_core.playback import PICTURE_SUFFIXES, on_screen, read_picture
from savipp_core.video_files import first_picture, read_video
from savipp_pipelines.prepare.source import Unit


class Picture(NamedTuple):
    image: Image
    file: bytes | None = None  # that it was decoded from, if it has one of its own


class FrameSource(NamedTuple):
    ticks: Sequence[int]
    numbers: Sequence[int]  # of the frame that is shown at each
    pictures: Callable[[Sequence[int]], Iterator[Picture]]  # takes frames' numbers, in order
    length: int  # of the whole video, whichever frames are chosen

    def beside(self, unit: Unit, role: str) -> dict[int, str]:
        paths = {file.frame: file.path for file in unit.files if file.role == role and file.frame}
        if paths and max(paths) > self.length:
            raise SavippError(f"it has {self.length} frames, and so none for {paths[max(paths)]}")
        return paths


def footage_of(unit: Unit, length: int | None = None) -> Footage:
    first = unit.files[0]
    if first.role == "video":
        height, width, _ = first_picture(first.path).shape
        return Footage((first.path,), (height, width), length, is_video=True)
    height, width, _ = read_picture(first.path).shape
    frames = only_sequence(unit.label, find_sequences(unit.frame_names, PICTURE_SUFFIXES))
    return Footage(frames.paths, (height, width), len(frames.paths), frames.counts)


def labels_of(paths: Sequence[str], footage: Footage) -> VideoLabels:
    """Returns what the files say. Listing a video and converting it share one reading."""
    read = [*paths, *(other for path in paths for other in companions(path))]
    return _last_labels(tuple(paths), footage, tuple(map(storage.crc32c, read)))


@functools.lru_cache(maxsize=1)
def _last_labels(paths: Sequence[str], footage: Footage, _checksums: object) -> VideoLabels:
    return read_labels(paths, footage)


def open_frames(unit: Unit, source_fps: float | None) -> FrameSource:
    source = _of_file(unit, source_fps) if unit.paths("video") else _of_folder(unit)
    if not source.numbers:
        raise SavippError("it has none of the frames that were asked for")
    return source


def _of_folder(unit: Unit) -> FrameSource:
    paths = {file.frame: file.path for file in unit.files if file.role == "image" and file.frame}
    return FrameSource(
        unit.ticks[slice(*unit.span)],
        list(paths),
        lambda numbers: (_picture(paths[number]) for number in numbers),
        len(unit.frame_names),
    )


def _picture(path: str) -> Picture:
    return Picture(decode_picture(file := storage.read_bytes(path), path), file)


def _of_file(unit: Unit, source_fps: float | None) -> FrameSource:
    """As a player shows it: where the file's rate varies, a frame is held or passed over."""
    assert unit.rate_hz
    (path,), rate_hz = unit.paths("video"), unit.rate_hz
    frames = on_screen(read_video(path, source_fps, rate_hz, times_only=True), rate_hz)
    shown = [(each.frame.number, each.ticks) for each in frames]
    numbers = [number for number, ticks in shown[slice(*unit.span)] for _ in range(ticks)]

    def pictures(wanted: Sequence[int]) -> Iterator[Picture]:
        decoded = read_video(path, source_fps, rate_hz)
        frame = next(decoded)
        for number in wanted:
            while frame.number < number:
                frame = next(decoded)
            yield Picture(frame.image)

    return FrameSource(range(len(numbers)), numbers, pictures, len(shown))
