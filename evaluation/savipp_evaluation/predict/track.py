"""Tracking a user's video."""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from savipp_core import boxes
from savipp_core.errors import SavippError
from savipp_core.images import Image
from savipp_core.progress import progress, say
from savipp_evaluation.predict.first_boxes import FirstBox
from savipp_evaluation.predict.frames import InputFrame, at_rate, read_folder, read_video
from savipp_evaluation.predict.outputs import TrackWriter, new_folder
from savipp_model.nn.interface import Tracks
from savipp_model.runs.trained import TrainedModel


def track_video(
    model: TrainedModel, video: Path, first: Sequence[FirstBox], out: Path, fps: float | None
) -> int:
    """Returns how many of the input's frames were tracked."""
    if fps is not None and not fps > 0:
        raise SavippError("--fps must be above 0")
    if video.is_dir() and fps is None:
        say(f"Taking the frames to be at the model's {model.fps:g} fps. Pass --fps if not.")
    frames = at_rate(
        read_folder(video, fps or model.fps) if video.is_dir() else read_video(video, fps),
        model.fps,
    )
    opening = next(frames)
    size = opening.image.shape[0], opening.image.shape[1]
    corners = _as_fractions(first, size)
    waiting: deque[InputFrame] = deque()  # read, but not yet tracked

    def images() -> Iterator[Image]:
        for frame in itertools.chain([opening], frames):
            waiting.append(frame)
            yield frame.image

    with (
        new_folder(out) as folder,
        TrackWriter(folder, size, model.fps, [box.track for box in first]) as writer,
        progress("Tracking", None) as bar,
    ):
        for chunk in model.stream(images(), corners):
            for time in range(len(waiting)):
                writer.add(
                    waiting.popleft(),
                    Tracks(*(None if part is None else part[time] for part in chunk)),
                )
            bar.update(writer.frames)
    return writer.frames


def _as_fractions(first: Sequence[FirstBox], size: tuple[int, int]) -> boxes.Boxes | None:
    if not first:
        return None
    pixels = np.array([box.corners for box in first])
    if pixels.max() <= 1:
        raise SavippError("The boxes look like fractions of the frame. Give them in pixels.")
    corners = boxes.from_pixels(pixels, size)
    for box, present in zip(first, boxes.is_present(corners), strict=True):
        if not present:
            raise SavippError(
                f"Box {box.track} lies outside the frame, which is {size[1]} by {size[0]} pixels"
            )
    return corners
