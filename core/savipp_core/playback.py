"""A user's frames, one at a time, and which of them is on screen at each tick of a clock."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.frame_files import FrameSequence, find_sequences, only_sequence, usual_step
from savipp_core.images import Image, decode_picture
from savipp_core.progress import say

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
CLOCK_ERROR = 0.02  # 29.97 fps is 30, and so is a camera whose clock drifts
_NEAR_RATE = 1.25  # 24 fps cannot give 5, and gives 4, 4.8 or 6
_SLOWEST_CAMERA_FPS = 20
_SLACK_S = 0.005  # containers round their timestamps
_LONGEST_HOLD_S = 10  # a frame before a longer gap stays on screen for only this long


@dataclass(frozen=True)
class InputFrame:
    number: int  # in the input, from 1
    seconds: float
    decode: Callable[[], Image]  # most frames are passed over, and never need it

    @functools.cached_property
    def image(self) -> Image:
        return self.decode()


class OnScreen(NamedTuple):
    frame: InputFrame
    ticks: int  # for how many it is the frame on screen; often none
    periods: float  # of the clock, since the first frame


def frames_in(folder: str) -> FrameSequence:
    return only_sequence(folder, find_sequences(storage.files_in(folder), PICTURE_SUFFIXES))


def read_picture(path: str) -> Image:
    return decode_picture(storage.read_bytes(path), path)


def read_folder(frames: FrameSequence, fps: float) -> Iterator[InputFrame]:
    """A number that is missing from the files' names is a frame period that has passed."""
    periods = itertools.accumulate(frames.steps(), initial=0)
    for number, (path, elapsed) in enumerate(zip(frames.paths, periods, strict=True), 1):
        yield InputFrame(number, elapsed / fps, functools.partial(read_picture, path))


def evened(fps: float, wanted_fps: float) -> float:
    """A rate that is within a clock's error of a multiple of the wanted one is that multiple."""
    multiple = max(round(fps / wanted_fps), 1) * wanted_fps
    return multiple if abs(multiple / fps - 1) < CLOCK_ERROR else fps


def is_near_rate(fps: float, wanted_fps: float) -> bool:
    """Says whether a model that knows one rate can be given the other."""
    return max(fps / wanted_fps, wanted_fps / fps) <= _NEAR_RATE + 1e-9


def rate_of_files(frames: FrameSequence, given_fps: float) -> float:
    """Returns how many files there are to a second, from the rate that the user gave.

    Where the numbers rise in steps, a camera's full rate is that of the video they were picked
    from, as YouTube-VOS has every fifth of 30. A lower rate is already the files' own.
    """
    step = int(usual_step([frames])) if frames.counts else 1
    if not 1 < step <= given_fps or abs(step * given_fps / 1000 - 1) < 0.05:  # as milliseconds do
        return given_fps
    rate = given_fps / step if given_fps >= _SLOWEST_CAMERA_FPS else given_fps
    _say_rate(step, given_fps, rate)
    return rate


@functools.cache  # once for all the videos that are numbered alike
def _say_rate(step: int, given_fps: float, rate: float) -> None:
    other = f"the files' own rate, give {given_fps * step:g}"
    if rate == given_fps:
        other = f"the rate before they were picked, give {given_fps / step:g}"
    say(
        f"The frames' numbers rise by {step}, and their files are taken to be at {rate:g} fps. "
        f"If {given_fps:g} is {other}."
    )


def on_screen(frames: Iterator[InputFrame], fps: float) -> Iterator[OnScreen]:
    """Yields every frame, on a clock of `fps` ticks a second."""
    shown = next(frames, None)
    if shown is None:
        raise SavippError("The video has no frames")
    ticks, elapsed, step = 0, 0.0, 0.0
    for frame in frames:
        step, earlier_ticks = min(frame.seconds - shown.seconds, _LONGEST_HOLD_S), ticks
        while ticks / fps < elapsed + step - _SLACK_S:
            ticks += 1
        yield OnScreen(shown, ticks - earlier_ticks, elapsed * fps)
        shown, elapsed = frame, elapsed + step
    # The last frame stays on screen too, for as long as the one before it did.
    is_seen = ticks / fps < elapsed + max(step - _SLACK_S, _SLACK_S)
    yield OnScreen(shown, int(is_seen), elapsed * fps)
