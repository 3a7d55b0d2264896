"""A video file's frames as a player shows them: all of them, upright, and with square pixels."""

import functools
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import av
import numpy as np

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.images import Image, check_pixels
from savipp_core.playback import InputFrame, evened

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".wmv", ".flv", ".gif"),
)
_JITTER = 0.35  # of a frame period
_SHORTFALL_S = 0.1  # by which a whole file may end before its header says
_NEAR_A_JOINT = 3  # packets: FFmpeg's parser flags one a little before the joint itself
_NO_PIXELS = {"skip_loop_filter": "all", "skip_idct": "all"}


def stated_fps(path: str) -> float | None:
    with _opened(path) as (_, stream):
        return _rate_of(stream)


def first_picture(path: str) -> Image:
    for frame in _decoded(path, 1, 1, {}):
        return frame.image
    raise SavippError(f"{path} has no frames")


def read_video(
    path: str, fps: float | None, wanted_fps: float = 1, times_only: bool = False
) -> Iterator[InputFrame]:
    """`fps` overrides the file's timestamps. Frames will be picked for `wanted_fps`."""
    with _opened(path) as (container, stream):
        _check_whole(path, container, stream)
    yield from _decoded(path, fps, wanted_fps, _NO_PIXELS if times_only else {})


def _decoded(
    path: str, fps: float | None, wanted_fps: float, options: dict[str, str]
) -> Iterator[InputFrame]:
    with _opened(path) as (container, stream):
        check_pixels(stream.height, stream.width)
        stream.codec_context.options = dict(options)
        rate = fps or _rate_of(stream) or wanted_fps
        even_rate = evened(rate, wanted_fps)
        periods, last = 0.0, None
        for number, (frame, time) in enumerate(_timed(container, stream), 1):
            if frame.is_corrupt:
                raise SavippError(f"{path} is damaged at frame {number}")
            if not fps and time is None:
                raise SavippError(f"{path} has no timestamps. Give its frame rate.")
            if number > 1:
                periods += 1 if fps else _in_periods((time - last) * rate)
            last = time
            stretch = stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1
            shown = functools.partial(_as_shown, frame, stretch, path)
            yield InputFrame(number, periods / even_rate, shown)


def _timed(container: Any, stream: Any) -> Iterator[tuple[Any, Any]]:
    """AVI stores only the times of decoding, which the frames take in the order of showing."""
    waiting = deque[float]()
    for packet in container.demux(stream):
        if container.format.name == "avi" and packet.dts is not None and packet.size:
            waiting.append(float(packet.dts * packet.time_base))
        for frame in packet.decode():
            yield frame, waiting.popleft() if waiting else frame.time


@contextmanager
def _opened(path: str) -> Iterator[tuple[Any, Any]]:
    try:
        # Given an open file and no other protocol, FFmpeg follows no link inside a playlist.
        with (
            storage.open_read(path) as file,
            av.open(file, "r", options={"protocol_whitelist": "none"}) as container,
        ):
            if (stream := container.streams.best("video")) is None:  # and not its cover picture
                raise SavippError(f"{path} has no video stream")
            yield container, stream
    except av.FFmpegError as error:
        raise SavippError(f"{path} is not a readable video: {error.strerror}") from None


def _rate_of(stream: Any) -> float | None:
    return float(stream.guessed_rate or stream.average_rate or 0) or None


def _in_periods(step: float) -> float:
    """Each step is rounded alone, as prepare does. A clock that jumps back has just restarted."""
    if step <= 0:
        return 1
    return round(step) if round(step) and abs(step - round(step)) < _JITTER else step


def _check_whole(path: str, container: Any, video: Any) -> None:
    """A file that was cut short decodes without error, but ends before its header says."""
    rate = _rate_of(video) or 1
    streams = [video]
    if container.format.name == "avi":  # FFmpeg shortens its duration to fit the file's size
        stated = float(video.frames * video.time_base)
    elif video.duration and container.format.name != "matroska,webm":
        stated = float(video.duration * video.time_base)
    else:  # the header has only the whole file's, and the sound may go on after the picture
        stated = (container.duration or 0) / av.time_base
        streams += [*container.streams.audio, *container.streams.subtitles]
    end, broken_at, since = 0.0, None, 0
    for packet in container.demux(streams):
        if packet.stream is video and broken_at is not None:
            # Where streams were joined, packets are counted afresh, as if some had been lost.
            is_joint = packet.is_keyframe and container.format.name == "mpegts"
            broken_at, since = None if is_joint else broken_at, since + 1
            if since >= _NEAR_A_JOINT and not is_joint:
                break
        elif packet.stream is video and packet.is_corrupt:
            broken_at, since = end, 0
        if (time := packet.dts if packet.pts is None else packet.pts) is not None:
            lasts = (packet.duration or 0) * packet.time_base or 1 / rate
            end = max(end, float(time * packet.time_base + lasts))
    if broken_at is not None:
        raise SavippError(f"{path} is truncated or damaged, at {broken_at:.1f} s")
    if end < stated - max(_SHORTFALL_S, 1.5 / rate):
        raise SavippError(f"{path} is truncated: it ends at {end:.1f} s of {stated:.1f}")


def _as_shown(frame: Any, stretch: Fraction | int, path: str) -> Image:
    check_pixels(frame.height, width := round(frame.width * stretch))
    image = frame.to_ndarray(format="rgb24", width=width, height=frame.height)
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return image
    # Phones store the picture on its side or mirrored. A pixel (x, y) is shown at (x, y) @ turn.
    turn = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2]
    if np.count_nonzero(turn) != 2:
        raise SavippError(f"{path} is to be shown at a slant. Encode it again, upright.")
    across, down = np.sign(turn.sum(axis=0))
    upright = image if turn[0, 0] else image.swapaxes(0, 1)
    return np.ascontiguousarray(upright[::down, ::across])
