"""One video's files, each with the number of its frame. Frames are counted from 1."""

import configparser
import itertools
from collections.abc import Callable
from fractions import Fraction

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.frame_files import FrameSequence, find_sequences, only_sequence, usual_step
from savipp_core.playback import frames_in
from savipp_core.video_files import stated_fps
from savipp_pipelines.prepare.choices import Choice
from savipp_pipelines.prepare.source import File, Unit
from savipp_pipelines.prepare.sources.frames.layout import VideoFiles
from savipp_pipelines.prepare.sources.frames.mot import MotLabels

_NO_RATE = "nothing says how many frames it has a second. Pass --source-fps."


def unit_of(
    video: VideoFiles, choice: Choice, source_fps: float | None, with_labels: bool = True
) -> Unit:
    try:
        labels = video.labels() if with_labels else None
        beside = {role: _pictures(video, role) for role in ("mask", "depth") if with_labels}
        build = _of_file if video.is_file else _of_folder
        files, ticks, own_rate = build(video, labels, {k: v for k, v in beside.items() if v})
        if not (rate_hz := source_fps or own_rate()):
            raise SavippError(_NO_RATE)
    except SavippError as error:
        return Unit(video.path, (), video.name, problem=str(error))
    files += [File(labels, role="labels")] if labels else []
    span = choice.start, choice.stop
    if not video.is_file:
        files = _within(files, slice(*span))
    return Unit(video.path, tuple(files), video.name, ticks=ticks, rate_hz=rate_hz, span=span)


_Listing = tuple[list[File], tuple[int, ...], Callable[[], float | None]]


def _of_file(video: VideoFiles, _: str | None, beside: dict[str, FrameSequence]) -> _Listing:
    files = [File(video.path, role="video")]
    for role, pictures in beside.items():
        if (first := pictures.numbers[0]) not in (0, 1) or not _are_whole(pictures):
            raise SavippError(
                f"{pictures.paths[0]} is its first {role}, so they may be counted from 0 or from "
                "1. Number them by frame, and give the first frame one."
            )
        pairs = zip(pictures.paths, pictures.numbers, strict=True)
        files += [File(path, role=role, frame=int(number - first) + 1) for path, number in pairs]
    return files, (), lambda: stated_fps(video.path)


def _of_folder(video: VideoFiles, labels: str | None, beside: dict[str, FrameSequence]) -> _Listing:
    images = frames_in(video.path)
    steps = (max(int(periods), 1) for periods in images.steps())
    ticks = tuple(itertools.accumulate(steps, initial=0))
    frames = _frame_numbers(images, ticks, labels)
    files = [
        File(path, role="image", frame=n) for path, n in zip(images.paths, frames, strict=True)
    ]
    by_number: dict[Fraction, int] = dict(zip(images.numbers, frames, strict=True))
    for role, pictures in beside.items():
        for path, number in zip(pictures.paths, pictures.numbers, strict=True):
            if number in by_number:
                files.append(File(path, role=role, frame=by_number[number]))
            # A copy may have fewer frames than the original's labels, but not other ones.
            elif not images.numbers[0] < number < images.numbers[-1] or not _are_whole(images):
                raise SavippError(f"{path} has the number of no frame in {video.path}")
    # seqinfo.ini has the original's rate, and a copy may have every n-th frame of that.
    return files, ticks, lambda: images.fps or _fps_in_seqinfo(video) / usual_step([images])


def _frame_numbers(images: FrameSequence, ticks: tuple[int, ...], labels: str | None) -> list[int]:
    """As MOTChallenge labels count them: by the files' own numbers, or from the first file."""
    by_place = [tick + 1 for tick in ticks]
    if labels is None or not _are_whole(images):
        return by_place
    by_name = [int(number) + (images.numbers[0] == 0) for number in images.numbers]
    if by_name[0] == 1:
        return by_name
    labelled = MotLabels(labels).frames
    fits_names = all(by_name[0] <= frame <= by_name[-1] for frame in labelled)
    if labelled and fits_names and max(labelled) <= by_place[-1]:
        raise SavippError(
            f"{labels} may count frames from the first file or by the files' numbers, which start "
            f"at {by_name[0]}. Number the files from 1."
        )
    return by_name if fits_names else by_place


def _within(files: list[File], span: slice) -> list[File]:
    kept = {file.frame for file in [file for file in files if file.role == "image"][span]}
    return [file for file in files if file.frame is None or file.frame in kept]


def _pictures(video: VideoFiles, role: str) -> FrameSequence | None:
    if (folder := video.folder_with(role)) is None:
        return None
    if not (sequences := find_sequences(storage.files_in(folder), (".png",))):
        raise SavippError(f"{folder} holds no PNG file")
    return only_sequence(folder, sequences)


def _are_whole(pictures: FrameSequence) -> bool:
    return pictures.fps is None and all(number.denominator == 1 for number in pictures.numbers)


def _fps_in_seqinfo(video: VideoFiles) -> float:
    if storage.size_of(path := f"{video.home}/seqinfo.ini") is None:
        return 0
    info = configparser.ConfigParser(interpolation=None)
    try:
        info.read_string(storage.read_bytes(path).decode("utf-8-sig"))
        fps = info.getfloat("Sequence", "frameRate", fallback=0)
    except (configparser.Error, ValueError) as error:
        raise SavippError(f"{path} cannot be read: {error}") from None
    return fps if 0 < fps < float("inf") else 0
