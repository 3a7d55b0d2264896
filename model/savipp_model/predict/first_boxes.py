"""First-frame boxes from flags, JSON or CSV.

A field that could change what a box means is honoured or refused, and never passed over.
"""

import math
import re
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
_CORNERS = ("left", "top", "right", "bottom")
# Other fields: those that only describe the object, and those that may speak of the box.
_DESCRIBES = re.compile(
    r"$|unnamed|index$|no$|.*(class|label|name|categ|type|conf|score|area|note)"
)
_QUALIFIES = re.compile(r"frame|time|image|unit|format|mode|coord|origin|norm|angle|rot|scale")
_NEUTRAL = ("", "0", "0.0", "false", "none", "px", "pixel", "pixels", "xyxy")


class FirstBox(NamedTuple):
    track: int
    corners: tuple[float, ...]  # left, top, right, bottom, in pixels


class FirstFrame(NamedTuple):
    file_name: str
    size: tuple[int, int]


def read_first_boxes(flags: Sequence[str], file: Path | None, frame: FirstFrame) -> list[FirstBox]:
    entries = [Entry(f"--box {flag}", flag.split(",")) for flag in flags]
    entries += read_entries(file, _is_header) if file else []
    boxes = []
    for number, entry in enumerate(entries, 1):
        try:
            fields = _known_fields(entry)
            _check_is_first_frame(fields, frame)
            boxes.append(FirstBox(_track(fields.get("id", number)), _corners(fields, frame.size)))
        except SavippError as error:
            raise SavippError(f"{entry.where}: {error}") from None
    if len({box.track for box in boxes}) < len(boxes):
        raise SavippError("Two boxes have the same id. Give the first frame's boxes only.")
    return boxes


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
        if name := _NAMES.get(plain):
            if str(fields.setdefault(name, value)) != str(value):
                raise SavippError(f"'{heading}' gives the {name} a second time")
            continue
        is_figure = re.fullmatch(r"[-+]?[\d.,]+|true", text) and not _DESCRIBES.match(plain)
        if (is_figure or _QUALIFIES.search(plain)) and text not in _NEUTRAL:
            raise SavippError(
                f"'{heading}' is {value}, which may change what the box means. Boxes are upright, "
                "in pixels of the first frame. If these are, remove that field."
            )
    return fields


def _check_is_first_frame(fields: Mapping[str, object], frame: FirstFrame) -> None:
    if _number(fields.get("frame", 1)) not in (0, 1):
        raise SavippError(f"this box is in frame {fields['frame']}. Give the first frame's only.")
    named = PureWindowsPath(str(fields.get("file", frame.file_name)))  # which takes either slash
    if Path(frame.file_name).stem not in (named.stem, named.name):
        raise SavippError(f"this box is in {named}, and the first frame is {frame.file_name}")
    for name, side in zip(("image height", "image width"), frame.size, strict=True):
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


def _track(value: object) -> int:
    track = _number(value)
    if not track.is_integer() or track < 0:
        raise SavippError("an id must be a whole number from 0, as MOTChallenge's are")
    return int(track)


def _number(value: object) -> float:
    text = str(value).strip()
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise SavippError(f"'{text}' is not a number")
    return number
