"""Finding the videos under a folder, and the masks, depth maps and labels of each."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from savipp_core import storage
from savipp_core.annotations.reading import companions
from savipp_core.annotations.seqinfo import SEQINFO
from savipp_core.annotations.writing import FORMATS
from savipp_core.errors import SavippError, some_of
from savipp_core.playback import PICTURE_SUFFIXES
from savipp_core.progress import say
from savipp_core.video_files import VIDEO_SUFFIXES
from savipp_pipelines.prepare.source import file_name, folder_of, visible

# The names of folders, in lower case, by what they hold.
_PICTURES = (
    *("jpegimages", "images", "frames", "img1", "img", "rgb", "color"),
    *("videos", "sequences", "image_02"),
)
_BESIDE = {
    "mask": "annotations|masks?|instances",
    "other mask": "annotations_.*",
    "depth": "depths?",
    "labels": "annotations|labels|gt|instances_txt|label_02",
}
_NO_VIDEO = "|".join([*_BESIDE.values(), "det", "__macosx"])
_LABEL_FILES = (
    *("groundtruth.txt", "groundtruth_rect.txt", "instances_default.json"),
    *(
        f"{stem}.{kind}"
        for stem in ("gt", "boxes", "labels", "annotations")
        for kind in ("csv", "json")
    ),
    *sorted((each.file_name for each in FORMATS.values()), key=lambda name: "mots" not in name),
)
_DEEPEST = 4  # folders from the input to a video's: DAVIS/JPEGImages/480p/NAME
_FARTHEST = 3  # names from the end of a video's path to one of `_PICTURES`


class VideoFiles(NamedTuple):
    path: str
    is_file: bool

    @property
    def home(self) -> str:
        """Returns the folder that is named after it, which a video file need not have."""
        if self.is_file:
            return posixpath.splitext(self.path)[0]
        return folder_of(self.path) if file_name(self.path).lower() in _PICTURES else self.path

    @property
    def name(self) -> str:
        return file_name(self.home)

    def folder_with(self, role: str) -> str | None:
        """Returns the folder of its masks or depth maps."""
        found = _only([place for place in self._places(role) if _pictures_in(place)], role)
        return found or (self.folder_with("other mask") if role == "mask" else None)

    def truth_file(self) -> str | None:
        """Returns the file that is its labels by its very name."""
        options = [f"{self.home}/gt/gt.txt", f"{self.home}/gt.txt", f"{self.home}.txt"]
        return _only(_existing(options), "label")

    def likely_labels(self) -> Iterator[list[str]]:
        """Yields what else may be its labels, likeliest first: a file, or one for each frame."""
        places = self._places("labels")
        options = [place + end for place in places for end in (".txt", "_gt.txt", ".csv", ".json")]
        inside = [path for place in (self.home, *places) for path in storage.files_in(place)]
        options += [path for name in _LABEL_FILES for path in inside if file_name(path) == name]
        options += [self.home + end for end in ("_gt.txt", ".csv", ".json")]
        yield from ([path] for path in _existing(options))
        for place in places:
            texts = {_stem(path): path for path in storage.files_in(place) if path.endswith(".txt")}
            stems = map(_stem, _pictures_in(self.path)) if texts else ()
            if each_frame := [texts[stem] for stem in stems if stem in texts]:
                yield each_frame

    def claims(self) -> Iterator[str]:
        """Yields the files and folders that are read with it."""
        yield from [self.path] if self.is_file else _pictures_in(self.path)
        yield f"{self.home}/{SEQINFO}"
        with suppress(SavippError):  # which its unit reports
            yield from filter(None, map(self.folder_with, ("mask", "depth")))
            truth = self.truth_file()
            for path in [truth] if truth else next(self.likely_labels(), []):
                yield from (path, *companions(path))

    def _places(self, role: str) -> list[str]:
        """In its own folder, or in a tree beside that of the pictures, as DAVIS has it."""
        names = (self.home if self.is_file else self.path).split("/")
        trees = {self.home: list[str]()}
        for depth in range(1, min(_FARTHEST + 1, len(names) - 1)):
            if names[-depth].lower() in _PICTURES:
                trees["/".join(names[:-depth])] = names[len(names) - depth + 1 :]
        return [
            storage.join(folder, *below)
            for parent, below in trees.items()
            for folder in storage.folders_in(parent)
            if re.fullmatch(_BESIDE[role], file_name(folder).lower())
        ]


def find_videos(given: str) -> list[VideoFiles]:
    folders = storage.folders_named(given)
    files = [] if folders == [given] else storage.files_named(given)
    videos = [VideoFiles(path, True) for path in files if path.lower().endswith(VIDEO_SUFFIXES)]
    videos += [video for folder in folders for video in _under(folder)]
    if not videos:
        raise SavippError(f"{given}: no video file is there, and no folder of frames")
    return videos


def name_what_is_passed_over(inputs: Sequence[str], videos: Sequence[VideoFiles]) -> None:
    """Names whatever lies in the inputs or with a video, and is no part of any."""
    claimed = {path for video in videos for path in video.claims()}
    holding = set[str]()
    for path in claimed:
        while (path := posixpath.dirname(path)) not in holding:
            holding.add(path)

    def unclaimed(folder: str) -> Iterator[str]:
        yield from (path for path in visible(storage.files_in(folder)) if path not in claimed)
        for below in visible(storage.folders_in(folder)):
            if below not in claimed:
                yield from unclaimed(below) if below in holding else [f"{below}/"]

    given = [folder for each in inputs for folder in storage.folders_named(each)]
    inside = tuple(f"{folder}/" for folder in given)
    homes = [video.home for video in videos if not f"{video.home}/".startswith(inside)]
    paths = dict.fromkeys(path for folder in (*given, *homes) for path in unclaimed(folder))
    # One stands for all that differ only in their numbers.
    kinds = {re.sub(r"\d+", "", file_name(p.rstrip("/"))): p for p in reversed(paths)}
    if examples := sorted(kinds.values()):
        alike = f", and {len(paths) - len(kinds)} like them" * (len(paths) > len(kinds))
        say(f"Passing over these, which no video uses: {some_of(examples, 20)}{alike}")


def _under(folder: str, depth: int = _DEEPEST) -> Iterator[VideoFiles]:
    files = visible(storage.files_in(folder))
    yield from (VideoFiles(path, True) for path in files if path.lower().endswith(VIDEO_SUFFIXES))
    if sum(path.lower().endswith(PICTURE_SUFFIXES) for path in files) > 1:
        yield VideoFiles(folder, False)
    inner = visible(storage.folders_in(folder)) if depth else []
    named = [below for below in inner if file_name(below).lower() in _PICTURES]
    frames = {_stem(path) for below in named for path in _pictures_in(below)}
    for below in inner:
        # Pictures with the frames' own names, beside those frames, are flow or the like.
        stems = {_stem(path) for path in _pictures_in(below)} if frames else None
        is_derived = below not in named and stems and stems <= frames
        if not (is_derived or re.fullmatch(_NO_VIDEO, file_name(below).lower())):
            yield from _under(below, depth - 1)


def _pictures_in(folder: str) -> list[str]:
    return [p for p in visible(storage.files_in(folder)) if p.lower().endswith(PICTURE_SUFFIXES)]


def _stem(path: str) -> str:
    return posixpath.splitext(file_name(path))[0]


def _existing(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if storage.size_of(path) is not None]


def _only(paths: Sequence[str], role: str) -> str | None:
    if len(set(paths)) > 1:
        raise SavippError(f"{some_of(dict.fromkeys(paths))} could each hold its {role}s. Keep one.")
    return next(iter(paths), None)
