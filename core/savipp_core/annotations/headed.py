"""CSV with headings, and JSON with names.

A field that could change what a box means is honoured or refused, and never passed over.
"""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from savipp_core.annotations.benchmarks import read_corners, read_rows
from savipp_core.annotations.records import (
    Annotation,
    Corners,
    Footage,
    Listing,
    NoTracksError,
    class_name,
)
from savipp_core.annotations.table import Rows, is_number, parse_each, to_number, to_whole
from savipp_core.errors import SavippError
from savipp_core.playback import PICTURE_SUFFIXES
from savipp_core.spreadsheet import unguarded

_SYNONYMS = {
    "left": ("left", "x", "x1", "xmin", "bbleft", "bboxleft"),
    "top": ("top", "y", "y1", "ymin", "bbtop", "bboxtop"),
    "right": ("right", "x2", "xmax"),
    "bottom": ("bottom", "y2", "ymax"),
    "width": ("width", "w", "bbwidth", "bboxwidth"),
    "height": ("height", "h", "bbheight", "bboxheight"),
    "centre x": ("cx", "xc", "xcenter", "xcentre", "centerx", "centrex"),
    "centre y": ("cy", "yc", "ycenter", "ycentre", "centery", "centrey"),
    "image width": ("imagewidth", "imgwidth", "framewidth"),
    "image height": ("imageheight", "imgheight", "frameheight"),
    "id": ("id", "track", "trackid", "objectid", "targetid"),
    "frame": ("frame", "frameid", "frameno", "framenumber", "frameindex", "frameidx"),
    "file": ("file", "filename", "image", "imagename", "imagepath", "path", "video"),
    "ignored": ("ignore", "ignored", "iscrowd"),
}
_NAMES = {synonym: name for name, synonyms in _SYNONYMS.items() for synonym in synonyms}
_MOT_FIELDS = ["frame", "id", "left", "top", "width", "height"]
_CLASSES = ("class", "classid", "classname", "category", "categoryid", "label", "type")
# Other fields: those that only describe the object, and those that may speak of the box.
_DESCRIBES = re.compile(
    r"$|unnamed|index$|no$|vis"
    r"|.*(class|label|name|categ|type|conf|score|flag|area|note|occlu|trunc|difficult)"
)
_QUALIFIES = re.compile(r"frame|time|image|unit|format|mode|coord|origin|norm|angle|rot|scale")
_MAY_NAME_A_FILE = re.compile(r"file|image|img|path|photo|pic")
_NEUTRAL = ("", "0", "0.0", "false", "none", "px", "pixel", "pixels", "xyxy")


def is_header(cells: Sequence[str]) -> bool:
    names = set() if cells and is_number(cells[0]) else {_NAMES.get(_plain(c)) for c in cells}
    return names >= {"left", "top"} or names >= {"centre x", "centre y"}


def read_table(rows: Rows, name: str, footage: Footage) -> Listing:
    header = next(iter(rows.values()))
    plain = list(map(_plain, header))
    # Under MOTChallenge's own headings, or in a .txt file like its own, a line is one of its lines.
    has_sides = {"frame", "id", "width", "height"} <= {_NAMES.get(each) for each in plain}
    has_corner = "right" in map(_NAMES.get, plain)
    is_own = any(each in ("left", "bbleft", "bboxleft") for each in plain) or name.endswith(".txt")
    is_mot = has_sides and is_own and not has_corner
    kept = len(header) - 3 * (is_mot and plain[-3:] == ["x", "y", "z"])  # a place in the world

    def parse(row: Sequence[str]) -> Annotation:
        if any(row[len(header) :]):
            raise SavippError("there are more values than headings")
        return _annotation(
            list(zip(header[:kept], map(unguarded, row), strict=False)), footage, is_mot
        )

    body = {line: row for line, row in rows.items() if row != header}
    if is_mot and body and list(map(_NAMES.get, plain)) == _MOT_FIELDS:  # the rest have no heading
        return read_rows(body, name, footage)._replace(by_place=name != "gt.txt")
    return Listing(parse_each(body.items(), parse), by_place=name != "gt.txt")


def read_json(document: Any, footage: Footage) -> Listing:
    listed = document.pop("boxes", None) if isinstance(document, dict) else document
    if not isinstance(listed, list):
        raise NoTracksError("it is neither a list of boxes nor a COCO dataset")
    shared = list(document.items()) if isinstance(document, dict) else []  # holds for every box

    def parse(entry: Any) -> Annotation:
        if not isinstance(entry, dict):
            corners = read_corners(entry if isinstance(entry, list) else [entry]).corners
            entry = dict(zip(("left", "top", "right", "bottom"), corners, strict=True))
        return _annotation([*entry.items(), *shared], footage, is_mot=False)

    return Listing(parse_each(enumerate(listed, 1), parse, "box"))


def _annotation(named: Sequence[tuple[str, Any]], footage: Footage, is_mot: bool) -> Annotation:
    fields = _known_fields(named, footage)
    stated = zip(("image height", "image width"), footage.size, strict=True)
    size = [to_number(fields.get(name, side)) for name, side in stated]
    corners = _corners(fields, size)
    track = fields.get("id", -1)
    category = str(fields.get("class", "")).strip()
    flags = (value for heading, value in named if _plain(heading) in ("conf", "flag"))
    return Annotation(
        _frame(fields, footage),
        None if str(track) == "-1" else to_whole(track, "an id"),
        footage.fitted((x - is_mot for x in corners), size),
        class_name(float(category)) if re.fullmatch(r"\d+(\.0*)?", category) else category,
        is_ignored=str(fields.get("ignored", "")).lower() not in _NEUTRAL
        or (is_mot and str(next(flags, 1)) in ("0", "0.0")),
    )


@functools.lru_cache(maxsize=1024)
def _plain(heading: str) -> str:
    return "".join(filter(str.isalnum, heading.lower()))


def _known_fields(named: Iterable[tuple[str, Any]], footage: Footage) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for heading, value in named:
        plain, text = _plain(heading), str(value).strip().lower()
        name = _NAMES.get(plain)
        # Whatever its heading, a field that holds a frame's file says which frame the box is in.
        is_file = text.endswith(PICTURE_SUFFIXES) or (
            not name and _MAY_NAME_A_FILE.search(plain) and footage.frame_named(value)
        )
        if is_file or name:
            name = "file" if is_file or not name else name
            if str(fields.setdefault(name, value)) != str(value) and not (
                is_file and footage.frame_named(value) == footage.frame_named(fields[name])
            ):
                raise SavippError(f"'{heading}' gives the {name} a second time")
        elif plain in _CLASSES:
            fields.setdefault("class", "" if value is None else value)
        elif text not in _NEUTRAL and (
            _QUALIFIES.search(plain)
            or (re.fullmatch(r"[-+]?[\d.,]+|true", text) and not _DESCRIBES.match(plain))
        ):
            raise SavippError(
                f"'{heading}' is {value}, which may change what the box means. Boxes are upright, "
                "in pixels of the input. If these are, remove that field."
            )
    return fields


def _frame(fields: Mapping[str, Any], footage: Footage) -> int:
    stated = to_whole(fields.get("frame", 1), "a frame")
    if "file" not in fields:
        return stated
    if not (frame := footage.frame_named(fields["file"])):
        raise SavippError(f"this box is in {fields['file']}, which is no file of the input")
    if footage.is_video:
        return stated
    own_number = footage.numbers[frame - 1] if footage.numbers else frame
    if "frame" in fields and stated not in (frame, own_number):
        raise SavippError(f"this box is in frame {stated}, and {fields['file']} is frame {frame}")
    return frame


def _corners(fields: Mapping[str, Any], size: Sequence[float]) -> Corners:
    left, right = _span(fields, "left", "right", "centre x", "width", size[1])
    top, bottom = _span(fields, "top", "bottom", "centre y", "height", size[0])
    if (right <= left or bottom <= top) and any((left, top, right, bottom)):  # zeros are no box
        raise SavippError("right must exceed left, and bottom top. Are these widths and heights?")
    return left, top, right, bottom


def _span(
    fields: Mapping[str, Any], low: str, high: str, centre: str, length: str, side: float
) -> tuple[float, float]:
    given = {key: to_number(fields[key]) for key in (low, high, centre, length) if key in fields}
    if low in given and high in given:
        start, stop = given[low], given[high]
    elif length in given and (low in given or centre in given):
        start = given[low] if low in given else given[centre] - given[length] / 2
        stop = start + given[length]
    else:
        raise NoTracksError("a box is left, top, right, bottom; or named left, top, width, height")
    # Beside both corners, some tools write the image's width and height.
    if length in given and given[length] != side and abs(given[length] - (stop - start)) > 1:
        raise SavippError(f"the {length} of {given[length]:g} is neither the box's nor the frame's")
    return start, stop
