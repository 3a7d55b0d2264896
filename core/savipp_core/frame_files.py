"""From file names to sequences of frames in order, for prepare, predict and forecast alike."""

import itertools
import mimetypes
import posixpath
import re
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from fractions import Fraction
from typing import NamedTuple

from savipp_core.errors import SavippError, some_of

_NUMBER = re.compile(r"(\d+(?:\.\d+)?)")
# The separators must agree, or 1702101512.013217, a time since 1970, would pass for a date.
_CLOCK_TIME = re.compile(
    r"(?<!\d)(?P<year>(?:19|20)\d\d)(?P<dash>[-_.]?)(?P<month>\d\d)(?P=dash)(?P<day>\d\d)[t_ -]?"
    r"(?P<hour>\d\d)(?P<colon>[-_:.]?)(?P<minute>\d\d)(?P=colon)(?P<second>\d\d)(?P<fraction>\d*)"
)
_CITYSCAPES = re.compile(r"[a-z-]+_\d{6}_(?=\d{6}_)")  # a city and a drive, before the frame
_YEAR_2001, _YEAR_2100, _FASTEST_FPS = 10**9, 41 * 10**8, 500


class FrameSequence(NamedTuple):
    paths: tuple[str, ...]
    numbers: tuple[Fraction, ...]  # counts or seconds, as the names have them

    @property
    def name(self) -> str:
        """Is its first file's name, up to the end of the last number."""
        return re.sub(r"(?<=\d)\D*$", "", _stem(self.paths[0]))

    def steps(self, usual: Fraction | None = None) -> list[float]:
        """Returns the time from each frame to the next, in frame periods. More than 1 is a gap."""
        usual = usual or usual_step([self])
        ratios = [(after - before) / usual for before, after in itertools.pairwise(self.numbers)]
        return [float(round(ratio) or ratio) for ratio in ratios]

    @property
    def seconds(self) -> tuple[Fraction, ...] | None:
        """If the numbers are times since 1970, in seconds or in thousandths of them and so on."""
        for ticks_a_second in (1, 10**3, 10**6, 10**9):
            first, last = (self.numbers[end] / ticks_a_second for end in (0, -1))
            if _YEAR_2001 < first <= last < _YEAR_2100:
                are_ids = len(self.numbers) - 1 > _FASTEST_FPS * (last - first)
                return None if are_ids else tuple(n / ticks_a_second for n in self.numbers)
        return None

    @property
    def fps(self) -> float | None:
        seconds = self.seconds or ()
        return sum(self.steps()) / float(seconds[-1] - seconds[0]) if len(seconds) > 1 else None

    @property
    def counts(self) -> tuple[int, ...]:
        """Returns the numbers if they count frames, and none if they are times."""
        are_whole = all(number.denominator == 1 for number in self.numbers)
        return tuple(map(int, self.numbers)) if are_whole and not self.seconds else ()

    def part(self, chosen: slice) -> "FrameSequence":
        return FrameSequence(self.paths[chosen], self.numbers[chosen])


def usual_step(sequences: Iterable[FrameSequence]) -> Fraction:
    """Returns by how much the numbers rise from frame to frame.

    CamVid counts in twos, or in thirties.
    """
    pairs = [pair for sequence in sequences for pair in itertools.pairwise(sequence.numbers)]
    return statistics.median_low([after - before for before, after in pairs] or [Fraction(1)])


def find_sequences(paths: Iterable[str], suffixes: Collection[str]) -> list[FrameSequence]:
    """Files are of one sequence if only a number tells their names apart.

    Hidden files and those that are no pictures are passed over, and so is a picture of another
    format with a frame's own name. Any other picture is a frame or an error.
    """
    shown = sorted(path for path in paths if not posixpath.basename(path).startswith("."))
    frames = [path for path in shown if path.lower().endswith(tuple(suffixes))]
    groups = defaultdict(list)
    for path in frames:
        groups[_pattern(path)].append(path)
    stems = {posixpath.splitext(path)[0] for path in frames}
    for path in shown:
        is_picture = (mimetypes.guess_type(path)[0] or "").startswith("image/")
        if is_picture and posixpath.splitext(path)[0] not in stems and _pattern(path) in groups:
            raise SavippError(f"{path} is named like a frame, and is no {some_of(suffixes)} file")
    return [sequence for group in groups.values() for sequence in _split(group)]


def only_sequence(folder: str, sequences: Sequence[FrameSequence]) -> FrameSequence:
    """Returns the frames of a folder that should hold one video."""
    if not sequences:
        raise SavippError(f"{folder} holds no frames")
    if len(sequences) == 1:
        return sequences[0]
    if all(len(sequence.paths) == 1 for sequence in sequences):  # such as a.png, b.png and c.png
        paths = sorted((sequence.paths[0] for sequence in sequences), key=_natural_order)
        return FrameSequence(tuple(paths), tuple(map(Fraction, range(len(paths)))))
    starts = [f"{len(each.paths)} from {posixpath.basename(each.paths[0])}" for each in sequences]
    raise SavippError(
        f"{folder} holds several sequences of frames, by their names: {some_of(starts)}. "
        "Give each a folder of its own."
    )


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _pieces(path: str) -> list[str]:
    """Returns text and numbers in turn. A date with a time of day is one number, of seconds."""

    def seconds(match: re.Match[str]) -> str:
        text = "{year}-{month}-{day}T{hour}:{minute}:{second}Z".format(**match.groupdict())
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            return match[0]
        # Sixteen or nineteen digits alone are microseconds or nanoseconds since 1970.
        if match[0].isdigit() and len(match[0]) in (16, 19):
            return match[0]
        return f"{moment.timestamp():.0f}.{match['fraction']}".rstrip(".")

    return _NUMBER.split(_CLOCK_TIME.sub(seconds, _stem(path).lower()))


def _pattern(path: str) -> tuple[str, ...]:
    drive = _CITYSCAPES.match(_stem(path))
    return posixpath.dirname(path), drive[0] if drive else "", *_pieces(path)[::2]


def _split(paths: list[str]) -> list[FrameSequence]:
    """The frame number is the first that no two files share, or else the last that varies."""
    fields = [_pieces(path)[1::2] or ["0"] for path in paths]
    fields = _with_fractions(fields)
    distinct = [len(set(column)) for column in zip(*fields, strict=True)]
    unique = [place for place, count in enumerate(distinct) if count == len(paths) > 1]
    varying = [place for place, count in enumerate(distinct) if count > 1]
    place = unique[0] if unique else max(varying, default=len(distinct) - 1)
    members = defaultdict(list)
    for path, numbers in zip(paths, fields, strict=True):
        members[tuple(numbers[:place])].append((path, numbers[place]))
    return [_ordered(named) for named in members.values()]


def _with_fractions(fields: list[list[str]]) -> list[list[str]]:
    """Joins a time and the fraction of a second after it, as in `12-00-59_750` or `SEC_NSEC`."""
    for place in range(len(fields[0]) - 1):
        pairs = sorted((numbers[place], numbers[place + 1]) for numbers in fields)
        wholes, tails = zip(*pairs, strict=True)
        is_time = all(w.isdigit() and _YEAR_2001 < int(w) < _YEAR_2100 for w in wholes)
        is_padded = all(map(str.isdigit, tails)) and {*map(len, tails)} in ({3}, {6}, {9})
        # A count of frames never starts again, or else does so long before it reaches a half.
        if is_time and is_padded and list(tails) != sorted(tails) and max(tails) >= "5":
            return [[*n[:place], ".".join(n[place : place + 2]), *n[place + 2 :]] for n in fields]
    return fields


def _ordered(named: list[tuple[str, str]]) -> FrameSequence:
    paths, texts = zip(*named, strict=True)
    frames = sorted(zip(_read_numbers(texts, paths), paths, strict=True))
    for (number, path), (following, twin) in itertools.pairwise(frames):
        if number == following:
            raise SavippError(f"{path} and {twin} have the same number. Keep one of them.")
    numbers, paths = zip(*frames, strict=True)
    return FrameSequence(paths, numbers)


def _read_numbers(texts: Sequence[str], paths: Sequence[str]) -> list[Fraction]:
    """In `1.25`, the digits after the point may be a fraction of a second, or count frames."""
    decimals = [Fraction(text) for text in texts]
    wholes, _, tails = zip(*(text.partition(".") for text in texts), strict=True)
    is_fraction = len(set(wholes)) > 1 or any(tail.startswith("0") for tail in tails)
    if is_fraction or not all(tails) or len(set(map(len, tails))) == 1:
        return decimals
    if any(tail.endswith("0") for tail in tails):  # no one writes 1.9 beside 1.10 as fractions
        return [Fraction(tail) for tail in tails]
    if sorted(tails, key=int) != sorted(tails):
        raise SavippError(
            f"The order of {some_of(paths, 3)} depends on whether the digits after the point are a "
            "fraction or a count. Pad them with zeros."
        )
    return decimals


def _natural_order(path: str) -> list[str | Fraction]:
    return [Fraction(piece) if place % 2 else piece for place, piece in enumerate(_pieces(path))]
