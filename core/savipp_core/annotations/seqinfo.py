"""MOTChallenge's description of a video."""

import configparser
import posixpath
from typing import NamedTuple

from savipp_core import storage
from savipp_core.annotations.table import read_text, to_number
from savipp_core.errors import SavippError, gist
from savipp_core.frame_files import FrameSequence, usual_step
from savipp_core.images import Size

SEQINFO = "seqinfo.ini"


class SequenceInfo(NamedTuple):
    fps: float | None  # of the original video, of which a copy may have every n-th frame
    size: Size | None


def stated_rate(frames: FrameSequence) -> float | None:
    """Returns how many files a folder has to a second, by their names or by its seqinfo.ini."""
    folder = posixpath.dirname(frames.paths[0])
    for path in (posixpath.join(home, SEQINFO) for home in (folder, posixpath.dirname(folder))):
        if not frames.fps and storage.size_of(path) is not None and (fps := read_seqinfo(path).fps):
            return fps / usual_step([frames])
    return frames.fps


def read_seqinfo(path: str) -> SequenceInfo:
    info = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=(";", "#"))
    try:
        # An indented line would otherwise continue the value above it.
        info.read_file(map(str.strip, read_text(path).splitlines()), path)
        sections = (info[name] for name in info if name.strip().lower() == "sequence")
        values = {key: value for section in sections for key, value in section.items()}
        fps, height, width = (
            to_number(values.get(key, "").strip("\"'").replace(",", ".") or 0)
            for key in ("framerate", "imheight", "imwidth")
        )
    except (configparser.Error, SavippError) as error:
        raise SavippError(f"{path} cannot be read: {gist(error)}") from None
    if min(fps, height, width) < 0 or height % 1 or width % 1:
        raise SavippError(f"{path} has a rate or a size that no video can have")
    return SequenceInfo(fps or None, (int(height), int(width)) if height and width else None)
