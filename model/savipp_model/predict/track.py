"""Tracking a user's video."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from savipp_core import storage
from savipp_core.errors import SavippError, some_of
from savipp_core.hashing import json_digest
from savipp_core.outputs import new_folder
from savipp_core.playback import InputFrame, evened, frames_in, on_screen, read_folder
from savipp_core.progress import progress, say
from savipp_core.video_files import read_video, stated_fps
from savipp_model.interface import Tracker
from savipp_model.predict.detections import detections_in, mask_values
from savipp_model.predict.following import follow
from savipp_model.predict.formats import FORMATS, About
from savipp_model.predict.given_boxes import Footage, GivenBox, read_given_boxes
from savipp_model.predict.schedule import schedule_frames, too_late
from savipp_model.predict.writer import PictureWriter
from savipp_model.runs.trained import TrainedModel, check_box_count

_USUAL_FPS = 5  # for the overlay, where neither the input nor the tracker has a rate


class _Input(NamedTuple):
    files: Sequence[str]
    frames: Iterator[InputFrame]
    fps: float
    length: int | None  # known beforehand only for a folder

    def file_name(self, frame: int) -> str:
        return Path(self.files[frame - 1]).name if self.length else f"{frame:06d}.png"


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
) -> int:
    """Returns how many of the input's frames were tracked. `identity` says what tracked them.

    A model sees frames at the rate that it was trained at, and any other tracker sees them all.
    """
    if unknown := [name for name in formats if name not in FORMATS]:
        raise SavippError(f"Unknown format '{unknown[0]}'. Choose from {', '.join(FORMATS)}.")
    if isinstance(method, TrainedModel):
        tracker, rate = method.tracker(free_slots=True, shrink=True), method.fps
        source = _open(video, fps, rate)
    else:
        tracker, source = method, _open(video, fps, None)
        rate = source.fps
    frames = on_screen(source.frames, rate)
    opening = next(frames)
    size = opening.frame.image.shape[0], opening.frame.image.shape[1]
    given = read_given_boxes(box_flags, box_file, Footage(source.files, size))
    _check_boxes(given, tracker, source.length)
    values = mask_values([box.track for box in given])
    if others := [f"{track} is {value}" for track, value in values.items() if track != value]:
        say(f"A PNG holds ids from 1 to 65535, so in the masks {some_of(others)}")
    schedule = schedule_frames(itertools.chain([opening], frames), given, size, every_frame)
    about = About(size, {box.track: box.category for box in given}, source.file_name)
    asked = [given, fps, every_frame, sorted(formats)]
    job = json_digest([identity, list(map(storage.crc32c, source.files)), asked])

    with new_folder(out, job) as folder, ExitStack() as stack:
        overlay_fps = source.fps if every_frame else rate
        writer = stack.enter_context(PictureWriter(folder, size, overlay_fps, values))
        texts = [stack.enter_context(FORMATS[name](folder, about)) for name in {"mot", *formats}]
        bar, tracked, starts = stack.enter_context(progress("Tracking", source.length)), 0, []
        for followed in follow(tracker, schedule):
            scheduled, frame = followed.scheduled, followed.scheduled.frame.number
            objects, depth = detections_in(followed), followed.tracks.depth
            if not scheduled.is_repeat if every_frame else scheduled.is_tick:
                writer.add_overlay(scheduled.frame.image, objects)
            if scheduled.is_repeat:
                continue
            writer.add_masks(frame, objects)
            if depth is not None:
                writer.add_depth(frame, depth)
            if followed.tracks.slots is not None:
                writer.add_slots(frame, followed.tracks.slots)
            for add in texts:
                add(frame, objects)
            starts += [
                {"id": track, "frame": frame, "mask_value": values[track], "slot": slot}
                for slot, track in followed.ids.items()
                if track in scheduled.entering
            ]
            tracked += 1
            bar.update(frame)
        record = json.dumps({**identity, "objects": starts}, indent=1)
        (folder / "prediction.json").write_text(record + "\n")
    return tracked


def _open(video: Path, fps: float | None, model_fps: float | None) -> _Input:
    if fps is not None and not 0 < fps < math.inf:
        raise SavippError("--fps must be above 0")
    if not video.is_dir():
        path = str(video)
        rate = fps or stated_fps(path) or model_fps or _USUAL_FPS
        return _Input([path], read_video(path, fps, model_fps or rate), rate, None)
    sequence = frames_in(str(video))
    if model_fps and not (fps or sequence.fps):
        say(f"Taking the frames to be at the model's {model_fps:g} fps. Pass --fps if not.")
    rate = fps or sequence.fps or model_fps or _USUAL_FPS
    rate = evened(rate, model_fps or rate)
    return _Input(sequence.paths, read_folder(sequence, rate), rate, len(sequence.paths))


def _check_boxes(given: Sequence[GivenBox], tracker: Tracker, length: int | None) -> None:
    check_box_count(tracker, min(len(given), 1), "the video")  # each frame is counted as it comes
    if (last := max((box.frame for box in given), default=1)) > 1 and not tracker.online:
        raise SavippError("This tracker takes boxes in the first frame only")
    if length and last > length:
        raise too_late(last, length)
