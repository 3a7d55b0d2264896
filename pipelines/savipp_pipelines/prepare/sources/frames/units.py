"""One video's files, each with its frame's place in the video, from 1."""

import bisect
import dataclasses
import itertools
from fractions import Fraction

from savipp_core import storage
from savipp_core.annotations.reading import companions
from savipp_core.annotations.records import NoTracksError
from savipp_core.annotations.seqinfo import stated_rate
from savipp_core.annotations.writing import PREDICTION
from savipp_core.errors import SavippError
from savipp_core.frame_files import FrameSequence, find_sequences, only_sequence, usual_step
from savipp_core.playback import frames_in, rate_of_files
from savipp_core.progress import say
from savipp_core.video_files import stated_fps
from savipp_pipelines.prepare.choices import Choice
from savipp_pipelines.prepare.source import File, Unit, file_name, folder_of
from savipp_pipelines.prepare.sources.frames.frame_source import footage_of, labels_of
from savipp_pipelines.prepare.sources.frames.layout import VideoFiles

_NO_RATE = "nothing says how many frames it has a second. Pass --source-fps."
_LONGEST_COUNT_STEP = 30  # numbers that rise by more are the ticks of some clock


def unit_of(video: VideoFiles, choice: Choice, source_fps: float | None) -> Unit:
    """Masks and labels are all listed whichever frames are chosen, since all are checked."""
    try:
        beside = {role: found for role in ("mask", "depth") if (found := _pictures(video, role))}
        unit = (_of_file if video.is_file else _of_folder)(video, beside, source_fps)
        if not unit.rate_hz:
            raise SavippError(_NO_RATE)
        labels = _labels(video, unit)
    except SavippError as error:
        return Unit(video.path, (), video.name, problem=str(error))
    files, span = list(unit.files), (choice.start, choice.stop)
    if not video.is_file:
        kept = range(1, len(unit.frame_names) + 1)[slice(*span)]
        files = [file for file in files if file.role == "mask" or file.frame in kept]
    files += [File(path, role="labels") for path in labels]
    files += [File(other, role="companion") for path in labels for other in companions(path)]
    return dataclasses.replace(unit, files=tuple(files), span=span)


def _of_file(video: VideoFiles, beside: dict[str, FrameSequence], fps: float | None) -> Unit:
    files = [File(video.path, role="video")]
    for role, pictures in beside.items():
        if pictures.counts[:1] not in ((0,), (1,)):
            raise SavippError(
                f"{pictures.paths[0]} is its first {role}, so they may be counted from 0 or from "
                "1. Number them by frame, and give the first frame one."
            )
        pairs, first = zip(pictures.paths, pictures.counts, strict=True), pictures.counts[0]
        files += [File(path, role=role, frame=number - first + 1) for path, number in pairs]
    return Unit(video.path, tuple(files), video.name, rate_hz=fps or stated_fps(video.path))


def _of_folder(video: VideoFiles, beside: dict[str, FrameSequence], fps: float | None) -> Unit:
    images = frames_in(video.path)
    files = [File(path, role="image", frame=n) for n, path in enumerate(images.paths, 1)]
    for role, pictures in beside.items():
        files += [File(path, role=role, frame=n) for n, path in _paired(images, pictures).items()]
    steps = (max(int(periods), 1) for periods in images.steps())
    return Unit(
        video.path,
        tuple(files),
        video.name,
        ticks=tuple(itertools.accumulate(steps, initial=0)),
        rate_hz=rate_of_files(images, fps) if fps else stated_rate(images),
        frame_names=tuple(map(file_name, images.paths)),
    )


def _paired(images: FrameSequence, pictures: FrameSequence) -> dict[int, str]:
    """Returns each frame's mask or depth map: that of its number, or the nearest in time."""
    own, theirs = images.seconds or images.numbers, pictures.seconds or pictures.numbers
    if storage.size_of(f"{folder_of(folder_of(pictures.paths[0]))}/{PREDICTION}") is not None:
        own = tuple(map(Fraction, range(1, len(own) + 1)))  # as `predict` numbers its files
    step = usual_step([FrameSequence(images.paths, own)])
    is_clock = not images.counts or step > _LONGEST_COUNT_STEP
    reach = step / 2 if is_clock else 0
    paired: dict[int, tuple[Fraction, str]] = {}
    for path, number in zip(pictures.paths, theirs, strict=True):
        after = bisect.bisect_left(own, number)
        near = {max(after - 1, 0), min(after, len(own) - 1)}
        distance, place = min((abs(own[place] - number), place + 1) for place in near)
        if distance <= reach:
            paired[place] = min(paired.get(place, (distance, path)), (distance, path))
        # A copy may have fewer frames than the original's labels, but not other ones.
        elif not is_clock and not own[0] < number < own[-1] + step:
            raise SavippError(f"{path} has the number of no frame in {folder_of(images.paths[0])}")
    if not paired:
        raise SavippError(f"{pictures.paths[0]} and those beside it have the number of no frame")
    return {place: path for place, (_, path) in paired.items()}


def _labels(video: VideoFiles, unit: Unit) -> list[str]:
    if truth := video.truth_file():
        return [truth]
    if paths := next(video.likely_labels(), []):
        try:
            labels_of(paths, footage_of(unit))
        except SavippError as error:
            # A table that only shares the video's name may hold anything, such as its GPS track.
            is_namesake = paths[0] in (f"{video.home}.csv", f"{video.home}.json")
            if not (is_namesake or isinstance(error, NoTracksError)):
                raise
            say(f"Passing over {error}")
            return []
    return paths


def _pictures(video: VideoFiles, role: str) -> FrameSequence | None:
    if (folder := video.folder_with(role)) is None:
        return None
    if not (sequences := find_sequences(storage.files_in(folder), (".png",))):
        raise SavippError(f"{folder} holds no PNG file")
    return only_sequence(folder, sequences)
