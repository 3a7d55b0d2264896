"""The frames of a video file or a folder, one at a time, at a model's frame rate."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import PIL.Image
import PIL.ImageOps

from savipp_core.errors import SavippError
from savipp_core.images import Image
from savipp_core.label_maps import natural_order

_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
_SLACK_S = 0.005  # containers round their timestamps


class InputFrame(NamedTuple):
    number: int  # in the input, from 1
    seconds: float
    image: Image


def image_files(folder: Path, suffixes: tuple[str, ...] = _SUFFIXES) -> list[Path]:
    files = [
        p for p in folder.iterdir() if p.suffix.lower() in suffixes and not p.name.startswith(".")
    ]
    if not files:
        raise SavippError(f"{folder} holds no {', '.join(suffixes)} file")
    return sorted(files, key=lambda path: natural_order(path.name.lower()))


def at_rate(frames: Iterator[InputFrame], fps: float) -> Iterator[InputFrame]:
    """For each tick, the frame that is on screen then. A slow video's frames come repeatedly."""
    shown = next(frames, None)
    if shown is None:
        raise SavippError("The video has no frames")
    ticks = itertools.count(shown.seconds, 1 / fps)
    tick = next(ticks)
    for frame in frames:
        if frame.image.shape != shown.image.shape:
            raise SavippError(f"Frame {frame.number} differs in size from the one before it")
        while tick < frame.seconds - _SLACK_S:
            yield shown
            tick = next(ticks)
        shown = frame
    if tick <= shown.seconds + _SLACK_S:
        yield shown


def read_folder(folder: Path, fps: float) -> Iterator[InputFrame]:
    for position, path in enumerate(image_files(folder)):
        try:
            with PIL.Image.open(path) as file:
                upright = PIL.ImageOps.exif_transpose(file)
                if upright.mode.startswith("I;16"):  # converting would clip it to white
                    upright = PIL.Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
                image = np.asarray(upright.convert("RGB"))
        except (OSError, SyntaxError, PIL.Image.DecompressionBombError) as error:
            raise SavippError(f"{path} is not a readable image: {error}") from None
        yield InputFrame(position + 1, position / fps, image)


def read_video(path: Path, fps: float | None) -> Iterator[InputFrame]:
    try:
        # Given an open file and no other protocol, FFmpeg follows no link inside a playlist.
        with (
            path.open("rb") as file,
            av.open(file, "r", options={"protocol_whitelist": "none"}) as video,
        ):
            if not video.streams.video:
                raise SavippError(f"{path} has no video stream")
            for position, frame in enumerate(video.decode(video=0)):
                if not fps and frame.time is None:
                    raise SavippError(f"{path} has no timestamps. Pass --fps.")
                # Phones store the picture on its side, with a note to turn it.
                image = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                seconds = position / fps if fps else frame.time
                yield InputFrame(position + 1, seconds, np.ascontiguousarray(image))
    except av.FFmpegError as error:
        raise SavippError(f"{path} is not a readable video: {error.strerror}") from None
