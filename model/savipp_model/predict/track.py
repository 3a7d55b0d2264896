"""Tracking a user's video."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from savipp_core import storage
from savipp_core.annotations.reading import read_labels
from savipp_core.annotations.records import Footage, mask_values
from savipp_core.annotations.seqinfo import stated_rate
from savipp_core.annotations.writing import FORMATS, PREDICTION, VideoInfo, writing
from savipp_core.errors import SavippError, some_of
from savipp_core.hashing import json_digest
from savipp_core.images import Size
from savipp_core.outputs import new_folder
from savipp_core.playback import (
    InputFrame,
    OnScreen,
    evened,
    frames_in,
    on_screen,
    rate_of_files,
    read_folder,
)
from savipp_core.progress import progress, say
from savipp_core.video_files import read_video, stated_fps
from savipp_model.interface import Tracker
from savipp_model.predict.detections import detections_in
from savipp_model.predict.following import Follower
from savipp_model.predict.schedule import ScheduledFrame, are_complete, schedule_frames
from savipp_model.predict.writer import PictureWriter
from savipp_model.runs.trained import TrainedModel, check_box_count

_USUAL_FPS = 5  # for the overlay, where neither the input nor the tracker has a rate


class _Input(NamedTuple):
    files: Sequence[str]
    frames: Iterator[InputFrame]
    fps: float
    length: int | None  # known beforehand only for a folder
    numbers: Sequence[int] = ()

    def file_name(self, frame: int) -> str:
        return Path(self.files[frame - 1]).name if self.length else f"{frame:06d}.jpg"


def track_video(
    method: TrainedModel | Tracker,
    identity: Mapping[str, object],
    video: Path,
    out: Path,
    *,
    box_flags: Sequence[str] = (),
    box_file: Path | None = None,
    fps: float | None = None,
    every_frame: bool = False,
    formats: Sequence[str] = (),
    complete: bool | None = None,
) -> int:
    """Returns how many of the input's frames were tracked. `identity` says what tracked them.

    A model sees frames at the rate that it was trained at, and any other tracker sees them all.
    `complete` says whether the boxes are all of each frame's objects, where they do not show it.
    """
    if unknown := [name for name in formats if name not in FORMATS]:
        raise SavippError(f"Unknown format '{unknown[0]}'. Choose from {', '.join(FORMATS)}.")
    if isinstance(method, TrainedModel):
        tracker, rate = method.tracker(free_slots=True), method.fps
        source = _open(video, fps, rate)
    else:
        tracker, source = method, _open(video, fps, None)
        rate = source.fps
    size, frames = _with_size(on_screen(source.frames, rate))
    footage = Footage(source.files, size, source.length, source.numbers, not source.length)
    given = read_labels([str(box_file)] if box_file else [], footage, box_flags)
    if box_file and not given.objects:
        raise SavippError(f"{box_file} holds no box")
    if not (given.objects and (complete or are_complete(given, math.ceil(source.fps / rate)))):
        complete = False
    check_box_count(tracker, min(len(given.classes), 1), "the video")  # and each frame as it comes
    values = mask_values(list(given.classes))
    if others := [f"{track} is {value}" for track, value in values.items() if track != value]:
        say(f"Not every id can be a value in a PNG, so in the masks {some_of(others)}")
    schedule = schedule_frames(frames, given, every_frame, complete)
    info = VideoInfo(size, source.file_name, given.class_numbers)
    mask_size = size if any(FORMATS[name].has_masks for name in formats) else None
    listed = [
        (a.track, a.corners, a.frame, a.category) for t in given.frames for a in given.in_frame(t)
    ]
    asked = [listed, fps, every_frame, sorted(formats), complete]
    job = json_digest([identity, list(map(storage.crc32c, source.files)), asked])

    def check_count(scheduled: ScheduledFrame, count: int) -> None:
        check_box_count(tracker, count, f"frame {scheduled.frame.number}")

    with new_folder(out, job) as folder, ExitStack() as stack:
        overlay_fps = source.fps if every_frame else rate
        writer = stack.enter_context(PictureWriter(folder, size, overlay_fps, values))
        texts = [stack.enter_context(writing(name, folder, info)) for name in {"mot", *formats}]
        bar, tracked = stack.enter_context(progress("Tracking", source.length)), 0
        starts: dict[int, dict[str, object]] = {}
        for followed in Follower(tracker, check_count).follow(schedule):
            scheduled, frame = followed.frame, followed.frame.frame.number
            objects, depth = detections_in(followed), followed.tracks.depth
            if not scheduled.is_repeat if every_frame else scheduled.is_tick:
                writer.add_overlay(scheduled.image, objects)
            if scheduled.is_repeat:
                continue
            writer.add_masks(frame, objects)
            if depth is not None:
                writer.add_depth(frame, depth)
            if followed.tracks.slots is not None:
                writer.add_slots(frame, followed.tracks.slots)
            if "coco" in formats and footage.is_video:  # its images must be files
                writer.add_image(frame, scheduled.image)
            found = [
                o.annotation(frame, given.classes.get(o.track, ""), mask_size) for o in objects
            ]
            for add in texts:
                add(frame, found)
            for slot, track in followed.ids.items():
                if track in scheduled.entering and track not in starts:
                    place = {"frame": frame, "mask_value": values[track], "slot": slot}
                    starts[track] = {"id": track, "class": given.classes[track], **place}
            tracked += 1
            bar.update(frame)
            del followed, scheduled  # or their picture would stay through the next step
        record = json.dumps({**identity, "objects": list(starts.values())}, indent=1)
        (folder / PREDICTION).write_text(record + "\n")
    return tracked


def _with_size(frames: Iterator[OnScreen]) -> tuple[Size, Iterator[OnScreen]]:
    """Returns the first frame's size, and all the frames. None is kept once it has passed."""
    height, width, _ = (first := next(frames)).frame.image.shape
    return (height, width), itertools.chain(iter([first]), frames)


def _open(video: Path, fps: float | None, model_fps: float | None) -> _Input:
    if fps is not None and not 0 < fps < math.inf:
        raise SavippError("--fps must be above 0")
    if not video.is_dir():
        path = str(video)
        rate = fps or stated_fps(path) or model_fps or _USUAL_FPS
        return _Input([path], read_video(path, fps, model_fps or rate), rate, None)
    sequence = frames_in(str(video))
    files_fps = rate_of_files(sequence, fps) if fps else stated_rate(sequence)
    if model_fps and not files_fps:
        say(f"Taking the frames to be at the model's {model_fps:g} fps. Pass --fps if not.")
    rate = files_fps or model_fps or _USUAL_FPS
    rate = evened(rate, model_fps or rate)
    frames = read_folder(sequence, rate)
    return _Input(sequence.paths, frames, rate, len(sequence.paths), sequence.counts)
