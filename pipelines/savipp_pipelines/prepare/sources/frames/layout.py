"""Finding the videos under a folder, and the masks, depth maps and labels of each."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from savipp_core import storage
from savipp_core.errors import SavippError, some_of
from savipp_core.playback import PICTURE_SUFFIXES
from savipp_core.progress import say
from savipp_core.video_files import VIDEO_SUFFIXES
from savipp_pipelines.prepare.source import file_name, folder_of, visible

# The names of folders, in lower case, by what they hold.
_PICTURES = ("jpegimages", "images", "frames", "img1", "img", "rgb", "color", "videos")
_BESIDE = {"mask": ("annotations", "masks", "mask"), "depth": ("depth", "depths")}
_NO_VIDEO = (*_BESIDE["mask"], *_BESIDE["depth"], "instances", "gt", "det", "__macosx")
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
        """In its own folder, or in a tree beside that of the pictures, as DAVIS has it."""
        names = (self.home if self.is_file else self.path).split("/")
        places = [(self.home, list[str]())]
        for depth in range(1, min(_FARTHEST + 1, len(names) - 1)):
            if names[-depth].lower() in _PICTURES:
                places.append(("/".join(names[:-depth]), names[len(names) - depth + 1 :]))
        options = [
            storage.join(folder, *below)
            for parent, below in places
            for folder in storage.folders_in(parent)
            if file_name(folder).lower() in _BESIDE[role]
        ]
        return _only([folder for folder in options if visible(storage.files_in(folder))], role)

    def labels(self) -> str | None:
        options = [f"{self.home}/gt/gt.txt", f"{self.home}/gt.txt", f"{self.home}.txt"]
        return _only([path for path in options if storage.size_of(path) is not None], "label")


def find_videos(given: str) -> list[VideoFiles]:
    files = [] if storage.folders_named(given) == [given] else storage.files_named(given)
    videos = [VideoFiles(path, True) for path in files if path.lower().endswith(VIDEO_SUFFIXES)]
    videos += [video for folder in storage.folders_named(given) for video in _under(folder)]
    if not videos:
        raise SavippError(f"{given}: no video file is there, and no folder of frames")
    return videos


def _under(folder: str, depth: int = _DEEPEST) -> Iterator[VideoFiles]:
    files = visible(storage.files_in(folder))
    yield from (VideoFiles(path, True) for path in files if path.lower().endswith(VIDEO_SUFFIXES))
    pictures = [path for path in files if path.lower().endswith(PICTURE_SUFFIXES)]
    if len(pictures) > 1:
        yield VideoFiles(folder, False)
    elif pictures:
        say(f"Passing over {pictures[0]}: one picture is no video")
    for below in visible(storage.folders_in(folder)) if depth else ():
        name = file_name(below).lower()
        if name not in _NO_VIDEO and not name.startswith("annotations_"):
            yield from _under(below, depth - 1)


def _only(paths: Sequence[str], role: str) -> str | None:
    if len(set(paths)) > 1:
        raise SavippError(f"{some_of(dict.fromkeys(paths))} could each hold its {role}s. Keep one.")
    return next(iter(paths), None)
