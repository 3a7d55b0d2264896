"""A unit's pictures on an even clock, whether they are files or the frames of a video file."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from savipp_core.errors import SavippError
from savipp_core.images import Image
from savipp_core.playback import on_screen, read_picture
from savipp_core.video_files import first_picture, read_video
from savipp_pipelines.prepare.source import Unit


class FrameSource(NamedTuple):
    ticks: Sequence[int]
    numbers: Sequence[int]  # of the frame that is shown at each
    pictures: Callable[[Sequence[int]], Iterator[Image]]  # takes frames' numbers, in order
    last: float  # the number of the video's last frame; infinite if only a part is known

    def beside(self, unit: Unit, role: str) -> dict[int, str]:
        paths = {file.frame: file.path for file in unit.files if file.role == role and file.frame}
        if paths and max(paths) > self.last:
            raise SavippError(f"it has {self.last} frames, and so none for {paths[max(paths)]}")
        return paths


def first_image(unit: Unit) -> Image:
    first = unit.files[0]
    return first_picture(first.path) if first.role == "video" else read_picture(first.path)


def open_frames(unit: Unit, source_fps: float | None) -> FrameSource:
    source = _of_file(unit, source_fps) if unit.paths("video") else _of_folder(unit)
    if not source.numbers:
        raise SavippError("it has none of the frames that were asked for")
    return source


def _of_folder(unit: Unit) -> FrameSource:
    paths = {file.frame: file.path for file in unit.files if file.role == "image" and file.frame}
    ticks, last = unit.ticks[slice(*unit.span)], max(paths, default=0)
    # A copy with every n-th frame lacks those that follow its last.
    slack = last - sorted(paths)[-2] - 1 if len(paths) > 1 else 0
    return FrameSource(
        ticks,
        list(paths),
        lambda numbers: (read_picture(paths[number]) for number in numbers),
        math.inf if unit.span[1] is not None else last + slack,
    )


def _of_file(unit: Unit, source_fps: float | None) -> FrameSource:
    """As a player shows it: where the file's rate varies, a frame is held or passed over."""
    assert unit.rate_hz
    (path,), rate_hz = unit.paths("video"), unit.rate_hz
    frames = on_screen(read_video(path, source_fps, rate_hz, times_only=True), rate_hz)
    shown = [(each.frame.number, each.ticks) for each in frames]
    numbers = [number for number, ticks in shown[slice(*unit.span)] for _ in range(ticks)]

    def pictures(wanted: Sequence[int]) -> Iterator[Image]:
        decoded = read_video(path, source_fps, rate_hz)
        frame = next(decoded)
        for number in wanted:
            while frame.number < number:
                frame = next(decoded)
            yield frame.image

    return FrameSource(range(len(numbers)), numbers, pictures, len(shown))
