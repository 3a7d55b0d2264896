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
from savipp_model.predict.following import follow
from savipp_model.predict.formats import FORMATS, About
from savipp_model.predict.found import found_in, mask_values
from savipp_model.predict.given_boxes import Footage, GivenBox, read_given_boxes
from savipp_model.predict.shots import shots_of, too_late
from savipp_model.predict.writer import PictureWriter
from savipp_model.runs.trained import TrainedModel


class _Input(NamedTuple):
    files: Sequence[str]
    frames: Iterator[InputFrame]
    fps: float
    length: int | None  # known beforehand only for a folder

    def file_name(self, frame: int) -> str:
        return Path(self.files[frame - 1]).name if self.length else f"{frame:06d}.png"


def track_video(
    model: TrainedModel,
    video: Path,
    out: Path,
    *,
    box_flags: Sequence[str] = (),
    box_file: Path | None = None,
    fps: float | None = None,
    every_frame: bool = False,
    formats: Sequence[str] = (),
) -> int:
    """Returns how many of the input's frames were tracked."""
    if unknown := [name for name in formats if name not in FORMATS]:
        raise SavippError(f"Unknown format '{unknown[0]}'. Choose from {', '.join(FORMATS)}.")
    source = _open(video, fps, model.fps)
    frames = on_screen(source.frames, model.fps)
    opening = next(frames)
    size = opening.frame.image.shape[0], opening.frame.image.shape[1]
    given = read_given_boxes(box_flags, box_file, Footage(source.files, size))
    _check_boxes(given, model, source.length)
    values = mask_values([box.track for box in given])
    if others := [f"{track} is {value}" for track, value in values.items() if track != value]:
        say(f"A PNG holds ids from 1 to 65535, so in the masks {some_of(others)}")
    shots = shots_of(itertools.chain([opening], frames), given, size, every_frame)
    about = About(size, {box.track: box.category for box in given}, source.file_name)
    asked = [given, fps, every_frame, sorted(formats)]
    job = json_digest([model.record.weights_sha256, list(map(storage.crc32c, source.files)), asked])

    with new_folder(out, job) as folder, ExitStack() as stack:
        overlay_fps = source.fps if every_frame else model.fps
        writer = stack.enter_context(PictureWriter(folder, size, overlay_fps, values))
        texts = [stack.enter_context(FORMATS[name](folder, about)) for name in {"mot", *formats}]
        bar, tracked, starts = stack.enter_context(progress("Tracking", source.length)), 0, []
        for followed in follow(model, shots, size):
            shot, frame = followed.shot, followed.shot.frame.number
            objects, depth = found_in(followed, size)
            if not shot.is_repeat if every_frame else shot.is_tick:
                writer.add_overlay(shot.frame.image, objects)
            if shot.is_repeat:
                continue
            writer.add_masks(frame, objects)
            if depth is not None:
                writer.add_depth(frame, depth)
            if followed.seen.tracks.slots is not None:
                writer.add_slots(frame, followed.seen.tracks.slots)
            for add in texts:
                add(frame, objects)
            starts += [
                {"id": track, "frame": frame, "mask_value": values[track], "slot": slot}
                for slot, track in followed.ids.items()
                if track in shot.entering
            ]
            tracked += 1
            bar.update(frame)
        _write_record(folder, model, starts)
    return tracked


def _open(video: Path, fps: float | None, model_fps: float) -> _Input:
    if fps is not None and not 0 < fps < math.inf:
        raise SavippError("--fps must be above 0")
    if not video.is_dir():
        path = str(video)
        rate = fps or stated_fps(path) or model_fps
        return _Input([path], read_video(path, fps, model_fps), rate, None)
    sequence = frames_in(str(video))
    if not (fps or sequence.fps):
        say(f"Taking the frames to be at the model's {model_fps:g} fps. Pass --fps if not.")
    rate = evened(fps or sequence.fps or model_fps, model_fps)
    return _Input(sequence.paths, read_folder(sequence, rate), rate, len(sequence.paths))


def _check_boxes(given: Sequence[GivenBox], model: TrainedModel, length: int | None) -> None:
    if not model.streams and any(box.frame > 1 for box in given):
        raise SavippError(f"{model.record.name} takes boxes in the first frame only")
    if model.config.conditional and not given:
        raise SavippError("This model needs the first frame's boxes. Pass --box or --boxes.")
    if given and not model.config.conditional:
        raise SavippError("This model is unconditional, and takes no boxes")
    if length and (last := max((box.frame for box in given), default=1)) > length:
        raise too_late(last, length)


def _write_record(folder: Path, model: TrainedModel, starts: Sequence[Mapping[str, int]]) -> None:
    record = {
        "model": model.record.name,
        "weights_sha256": model.record.weights_sha256,
        "step": model.checkpoint_step or model.record.train.steps,
        "finished": model.checkpoint_step is None,
        "objects": starts,
    }
    (folder / "prediction.json").write_text(json.dumps(record, indent=1) + "\n")
