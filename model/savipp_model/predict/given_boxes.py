"""The boxes that objects start from, given by flags, JSON or CSV.

A field that could change what a box means is honoured or refused, and never passed over.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from savipp_core.errors import SavippError
from savipp_model.predict.box_files import Entry, read_entries

_SYNONYMS = {
    "left": ("left", "x", "x1", "xmin", "bbleft"),
    "top": ("top", "y", "y1", "ymin", "bbtop"),
    "right": ("right", "x2", "xmax"),
    "bottom": ("bottom", "y2", "ymax"),
    "width": ("width", "w", "bbwidth"),
    "height": ("height", "h", "bbheight"),
    "centre x": ("cx", "xc", "xcenter", "xcentre", "centerx", "centrex"),
    "centre y": ("cy", "yc", "ycenter", "ycentre", "centery", "centrey"),
    "image width": ("imagewidth", "imgwidth", "framewidth"),
    "image height": ("imageheight", "imgheight", "frameheight"),
    "id": ("id", "track", "trackid", "objectid"),
    "frame": ("frame", "frameid", "frameno", "framenumber", "frameindex", "frameidx"),
    "file": ("file", "filename", "image", "imagename", "imagepath", "path", "video"),
}
_NAMES = {synonym: name for name, synonyms in _SYNONYMS.items() for synonym in synonyms}
_CLASSES = ("class", "classid", "classname", "category", "categoryid", "label", "type")
_CORNERS = ("left", "top", "right", "bottom")
# Other fields: those that only describe the object, and those that may speak of the box.
_DESCRIBES = re.compile(
    r"$|unnamed|index$|no$|.*(class|label|name|categ|type|conf|score|area|note)"
)
_QUALIFIES = re.compile(r"frame|time|image|unit|format|mode|coord|origin|norm|angle|rot|scale")
_NEUTRAL = ("", "0", "0.0", "false", "none", "px", "pixel", "pixels", "xyxy")


class GivenBox(NamedTuple):
    track: int
    corners: tuple[float, ...]  # left, top, right, bottom, in pixels
    frame: int = 1
    category: str = ""


class Footage(NamedTuple):
    files: Sequence[str]  # one for each frame, or a video file
    size: tuple[int, int]


def read_given_boxes(flags: Sequence[str], file: Path | None, footage: Footage) -> list[GivenBox]:
    entries = [Entry(f"--box {flag}", flag.split(",")) for flag in flags]
    entries += read_entries(file, _is_header) if file else []
    frames_by_name = {
        name: frame
        for frame, path in enumerate(map(Path, footage.files), 1)
        for name in (path.stem, path.name)
    }
    boxes, unnamed = [], []
    for number, entry in enumerate(entries, 1):
        try:
            fields = _known_fields(entry)
            _check_size(fields, footage.size)
            track = _whole(fields.get("id", number), "an id must be a whole number from 0")
            frame = _frame(fields, frames_by_name, is_video=len(footage.files) == 1)
            category = str(fields.get("class", "")).strip()
            boxes.append(GivenBox(track, _corners(fields, footage.size), frame, category))
        except SavippError as error:
            raise SavippError(f"{entry.where}: {error}") from None
        unnamed += [] if "id" in fields else [boxes[-1]]
    _check_ids(boxes, unnamed)
    return _counted_from_1(boxes)


def _check_ids(boxes: Sequence[GivenBox], unnamed: Sequence[GivenBox]) -> None:
    if len({box.frame for box in unnamed}) > 1:
        raise SavippError(
            "The boxes are in several frames and have no id, so they may be many objects or one. "
            "Add an id column."
        )
    tracks, places = Counter(box.track for box in boxes), Counter(box[::2] for box in boxes)
    for box in boxes:
        if places[box[::2]] > 1:
            raise SavippError(f"Two boxes in frame {box.frame} have the same id, {box.track}")
    for box in unnamed:
        if tracks[box.track] > 1:
            raise SavippError(f"Box {box.track} has no id, and another has that number for its id")


def _counted_from_1(boxes: list[GivenBox]) -> list[GivenBox]:
    """Frame 0 alone can only be the first."""
    frames = {box.frame for box in boxes}
    if 0 in frames and len(frames) > 1:
        raise SavippError("A box is in frame 0, and frames are counted from 1. Add 1 to each.")
    return [box._replace(frame=max(box.frame, 1)) for box in boxes]


def _plain(heading: str) -> str:
    return "".join(filter(str.isalnum, heading.lower()))


def _is_header(cells: Sequence[str]) -> bool:
    names = {_NAMES.get(_plain(cell)) for cell in cells}
    return names >= {"left", "top"} or names >= {"centre x", "centre y"}


def _known_fields(entry: Entry) -> dict[str, object]:
    if entry.values and len(entry.values) != len(_CORNERS):
        raise SavippError("a box with no headings is four values: left, top, right, bottom")
    fields: dict[str, object] = dict(zip(_CORNERS, entry.values, strict=False))
    for heading, value in entry.named:
        plain, text = _plain(heading), str(value).strip().lower()
        if plain in _CLASSES:
            fields.setdefault("class", value)
        if name := _NAMES.get(plain):
            if str(fields.setdefault(name, value)) != str(value):
                raise SavippError(f"'{heading}' gives the {name} a second time")
            continue
        is_figure = re.fullmatch(r"[-+]?[\d.,]+|true", text) and not _DESCRIBES.match(plain)
        if (is_figure or _QUALIFIES.search(plain)) and text not in _NEUTRAL:
            raise SavippError(
                f"'{heading}' is {value}, which may change what the box means. Boxes are upright, "
                "in pixels of the input. If these are, remove that field."
            )
    return fields


def _frame(fields: Mapping[str, object], frames_by_name: Mapping[str, int], is_video: bool) -> int:
    stated = _whole(fields.get("frame", 1), "a frame must be a whole number from 1")
    if "file" not in fields:
        return stated
    named = PureWindowsPath(str(fields["file"]))  # which takes either slash
    if not (frame := frames_by_name.get(named.name) or frames_by_name.get(named.stem)):
        raise SavippError(f"this box is in {named}, which is no file of the input")
    if is_video:
        return stated
    if "frame" in fields and max(stated, 1) != frame:
        raise SavippError(f"this box is in frame {stated}, and {named} is frame {frame}")
    return frame


def _check_size(fields: Mapping[str, object], size: tuple[int, int]) -> None:
    for name, side in zip(("image height", "image width"), size, strict=True):
        if _number(fields.get(name, side)) != side:
            raise SavippError(f"the {name} is {fields[name]} here, and {side} in the video")


def _corners(fields: Mapping[str, object], size: tuple[int, int]) -> tuple[float, ...]:
    left, right = _span(fields, "left", "right", "centre x", "width", size[1])
    top, bottom = _span(fields, "top", "bottom", "centre y", "height", size[0])
    if right <= left or bottom <= top:
        raise SavippError("right must exceed left, and bottom top. Are these widths and heights?")
    return left, top, right, bottom


def _span(
    fields: Mapping[str, object], low: str, high: str, centre: str, length: str, side: int
) -> tuple[float, float]:
    given = {name: _number(fields[name]) for name in (low, high, centre, length) if name in fields}
    if low in given and high in given:
        start, stop = given[low], given[high]
    elif length in given and (low in given or centre in given):
        start = given[low] if low in given else given[centre] - given[length] / 2
        stop = start + given[length]
    else:
        raise SavippError("a box is left, top, right, bottom; or named left, top, width, height")
    # Beside both corners, some tools write the image's width and height.
    if length in given and given[length] != side and abs(given[length] - (stop - start)) > 1:
        raise SavippError(f"the {length} of {given[length]:g} is neither the box's nor the frame's")
    return start, stop


def _whole(value: object, rule: str) -> int:
    number = _number(value)
    if not number.is_integer() or number < 0:
        raise SavippError(f"{rule}, as in MOTChallenge's files")
    return int(number)


def _number(value: object) -> float:
    text = str(value).strip()
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise SavippError(f"'{text}' is not a number")
    return number
