"""Tracking a user's video."""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from savipp_core import boxes, storage
from savipp_core.errors import SavippError
from savipp_core.hashing import json_digest
from savipp_core.images import Image
from savipp_core.outputs import new_folder
from savipp_core.progress import progress, say
from savipp_model.nn.interface import Tracks
from savipp_model.predict.first_boxes import FirstBox, FirstFrame, read_first_boxes
from savipp_model.predict.frames import InputFrame, at_rate, evened, frames_in, read_folder
from savipp_model.predict.video import read_video
from savipp_model.predict.writer import TrackWriter
from savipp_model.runs.trained import TrainedModel


def track_video(
    model: TrainedModel,
    video: Path,
    out: Path,
    *,
    box_flags: Sequence[str] = (),
    box_file: Path | None = None,
    fps: float | None = None,
) -> int:
    """Returns how many of the input's frames were tracked."""
    if fps is not None and not 0 < fps < math.inf:
        raise SavippError("--fps must be above 0")
    if video.is_dir():
        sequence = frames_in(video)
        if not (fps := fps or sequence.fps):
            say(f"Taking the frames to be at the model's {model.fps:g} fps. Pass --fps if not.")
        files, read = sequence.paths, read_folder(sequence, evened(fps or model.fps, model.fps))
    else:
        files, read = (str(video),), read_video(video, fps, model.fps)
    frames = at_rate(read, model.fps)
    opening = next(frames)
    size = opening.image.shape[0], opening.image.shape[1]
    first = read_first_boxes(box_flags, box_file, FirstFrame(Path(files[0]).name, size))
    corners = _as_fractions(first, size)
    job = json_digest([model.record.weights_sha256, list(map(storage.crc32c, files)), first, fps])
    waiting: deque[InputFrame] = deque()  # read, but not yet tracked

    def images() -> Iterator[Image]:
        for frame in itertools.chain([opening], frames):
            waiting.append(frame)
            yield frame.image

    with (
        new_folder(out, job) as folder,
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
