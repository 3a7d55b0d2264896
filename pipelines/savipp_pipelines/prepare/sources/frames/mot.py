"""MOTChallenge's labels: frame, id, left, top, width, height, and perhaps more."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from savipp_core import boxes
from savipp_core.errors import SavippError
from savipp_pipelines.prepare.source import Label
from savipp_pipelines.prepare.sources.text import fields_by_line

_FIELDS = "frame, id, left, top, width, height"
_HEADINGS = re.compile(r"#?frame\w*,\w*id,(bb_?)?(left|x),(bb_?)?(top|y),(bb_?)?w\w*,(bb_?)?h.*")
_WITH_CLASS = 9  # fields, from MOT16 on. MOT15 has ten, and ends with a position in the world.


class MotLabels:
    """Frames and pixels are counted from 1. A box whose seventh field is 0 is not to be used."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._by_frame: dict[int, list[tuple[str, str, list[float]]]] = defaultdict(list)
        for line, fields in fields_by_line(path, separator=r"\s*[,;]\s*|\s+"):
            if not _HEADINGS.fullmatch(",".join(fields).lower()):
                try:
                    self._add(fields)
                except SavippError as error:
                    raise SavippError(f"{path}, line {line}: {error}") from None

    @property
    def frames(self) -> Collection[int]:
        return self._by_frame.keys()

    def check_within(self, last: float) -> None:
        if max(self.frames, default=0) > last:
            raise SavippError(
                f"{self._path} goes on to frame {max(self.frames)}, and the video ends at {last}. "
                "If the frames are the start of that video, cut the labels there too."
            )

    def read(self, frame: int, size: tuple[int, int]) -> list[Label]:
        return [
            Label(track, category, boxes.from_pixels(np.array(corners), size))
            for track, category, corners in self._by_frame.get(frame, ())
        ]

    def _add(self, fields: Sequence[str]) -> None:
        try:
            frame, track, left, top, width, height, *rest = numbers = list(map(float, fields))
        except ValueError:
            raise SavippError(f"not a MOTChallenge label, which is {_FIELDS}") from None
        if not all(map(math.isfinite, numbers)) or min(width, height) < 0 or len(numbers) > 10:
            raise SavippError(f"not a MOTChallenge label, which is {_FIELDS}")
        if frame < 1 or not frame.is_integer():
            raise SavippError(f"the frame is {frame:g}, and frames are counted from 1")
        if track < 0 or not track.is_integer():
            raise SavippError(f"the id is {track:g}. Are these detections, with no tracks?")
        if rest[:1] != [0]:
            category = f"class {rest[1]:g}" if len(numbers) == _WITH_CLASS else "object"
            corners = [left - 1, top - 1, left - 1 + width, top - 1 + height]
            self._by_frame[int(frame)].append((str(int(track)), category, corners))
