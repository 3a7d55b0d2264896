"""A user's frames, one at a time, at a model's frame rate."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.frame_files import FrameSequence, find_sequences, only_sequence
from savipp_core.images import Image, decode_picture

_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_CLOCK_ERROR = 0.02  # 29.97 fps is 30, and so is a camera whose clock drifts
_SLACK_S = 0.005  # containers round their timestamps
_LONGEST_HOLD_S = 10  # a frame before a longer gap is shown to the model for only this long


class InputFrame(NamedTuple):
    number: int  # in the input, from 1
    seconds: float
    image: Image


def frames_in(folder: Path) -> FrameSequence:
    files = storage.files_in(str(folder))
    return only_sequence(str(folder), find_sequences(files, _SUFFIXES))


def read_folder(frames: FrameSequence, fps: float) -> Iterator[InputFrame]:
    """A number that is missing from the files' names is a frame period that has passed."""
    periods = itertools.accumulate(frames.steps(), initial=0)
    for number, (path, elapsed) in enumerate(zip(frames.paths, periods, strict=True), 1):
        yield InputFrame(number, elapsed / fps, decode_picture(storage.read_bytes(path), path))


def evened(fps: float, wanted_fps: float) -> float:
    """A rate that is within a clock's error of a multiple of the wanted one is that multiple."""
    multiple = max(round(fps / wanted_fps), 1) * wanted_fps
    return multiple if abs(multiple / fps - 1) < _CLOCK_ERROR else fps


def at_rate(frames: Iterator[InputFrame], fps: float) -> Iterator[InputFrame]:
    """For each tick, the frame that is on screen then. A slow video's frames come repeatedly."""
    shown = next(frames, None)
    if shown is None:
        raise SavippError("The video has no frames")
    ticks, elapsed, step = 0, 0.0, 0.0
    for frame in frames:
        if frame.image.shape != shown.image.shape:
            raise SavippError(f"Frame {frame.number} differs in size from the one before it")
        step = min(frame.seconds - shown.seconds, _LONGEST_HOLD_S)
        elapsed += step
        while ticks / fps < elapsed - _SLACK_S:
            yield shown
            ticks += 1
        shown = frame
    # The last frame stays on screen too, for as long as the one before it did.
    if ticks / fps < elapsed + max(step - _SLACK_S, _SLACK_S):
        yield shown
