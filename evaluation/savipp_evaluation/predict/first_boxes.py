"""First-frame boxes from flags, JSON or CSV."""

import csv
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from savipp_core.errors import SavippError

_MAX_BYTES = 1 << 20
_SYNONYMS = {
    "left": ("left", "x", "x1", "xmin", "bbleft"),
    "top": ("top", "y", "y1", "ymin", "bbtop"),
    "right": ("right", "x2", "xmax"),
    "bottom": ("bottom", "y2", "ymax"),
    "width": ("width", "w", "bbwidth"),
    "height": ("height", "h", "bbheight"),
    "id": ("id", "track", "trackid"),
}
_NAMES = {synonym: name for name, synonyms in _SYNONYMS.items() for synonym in synonyms}
_CORNERS = ("left", "top", "right", "bottom")


class FirstBox(NamedTuple):
    track: int
    corners: tuple[float, float, float, float]  # left, top, right, bottom, in pixels


def read_first_boxes(flags: Sequence[str], file: Path | None) -> list[FirstBox]:
    entries: list[tuple[str, object]] = [(f"--box {flag}", flag.split(",")) for flag in flags]
    if file:
        if file.stat().st_size > _MAX_BYTES:
            raise SavippError(f"{file} is over the limit of {_MAX_BYTES:,} bytes for a box file")
        try:
            text = file.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise SavippError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
        found = _from_json(text, file) if file.suffix.lower() == ".json" else _from_csv(text, file)
        if not found:
            raise SavippError(f"{file} holds no box")
        entries += found
    boxes = [_box(entry, number, where) for number, (where, entry) in enumerate(entries, 1)]
    if len({box.track for box in boxes}) < len(boxes):
        raise SavippError("Two boxes have the same id. Give the first frame's boxes only.")
    return boxes


def _from_json(text: str, file: Path) -> list[tuple[str, object]]:
    try:
        document = json.loads(text)
    except ValueError as error:
        raise SavippError(f"{file} is not valid JSON: {error}") from None
    listed = document.get("boxes") if isinstance(document, dict) else document
    if not isinstance(listed, list):
        raise SavippError(f"{file} must hold a list of boxes")
    return [(f"{file}, box {number}", entry) for number, entry in enumerate(listed, 1)]


def _from_csv(text: str, file: Path) -> list[tuple[str, object]]:
    lines = text.splitlines()
    # A box has four fields, so the separator is one that some line has three of.
    delimiter = next((d for d in ";\t|" if any(line.count(d) >= 3 for line in lines)), ",")
    entries: list[tuple[str, object]] = []
    header: list[str] | None = None
    for number, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1):
        filled = [cell.strip() for cell in row if cell.strip()]
        is_title = len(filled) == 1 and not entries and header is None
        if not filled or is_title or filled[0].startswith("#"):
            continue
        if {"left", "top"} <= set(map(_name, row)):
            header = row
            continue
        if header and any(cell.strip() for cell in row[len(header) :]):
            raise SavippError(f"{file}, line {number}: there are more values than headings")
        entries.append(
            (f"{file}, line {number}", dict(zip(header, row, strict=False)) if header else filled)
        )
    return entries


def _name(heading: str) -> str | None:
    return _NAMES.get("".join(filter(str.isalnum, heading.lower())))


def _box(entry: object, number: int, where: str) -> FirstBox:
    if isinstance(entry, list) and len(entry) == len(_CORNERS):
        entry = dict(zip(_CORNERS, entry, strict=True))
    named = (
        {_name(key): value for key, value in entry.items()} if isinstance(entry, Mapping) else {}
    )
    cornered = named.keys() >= set(_CORNERS)
    if not (cornered or named.keys() >= {"left", "top", "width", "height"}):
        raise SavippError(
            f"{where}: a box is left, top, right, bottom; or named left, top, width, height"
        )
    fields = _CORNERS if cornered else ("left", "top", "width", "height")
    left, top, right, bottom = (_number(named[field], where) for field in fields)
    if not cornered:
        right, bottom = left + right, top + bottom
    if right <= left or bottom <= top:
        raise SavippError(
            f"{where}: right must exceed left, and bottom top. Are these widths and heights?"
        )
    track = _number(named.get("id", number), where)
    if not track.is_integer() or track < 0:
        raise SavippError(f"{where}: an id must be a whole number from 0, as MOTChallenge's are")
    return FirstBox(int(track), (left, top, right, bottom))


def _number(value: object, where: str) -> float:
    text = str(value).strip()
    whole, comma, fraction = text.partition(",")
    if comma and len(fraction) == 3 and len(whole) == 1 and whole != "0":
        raise SavippError(
            f"{where}: '{text}' may be a thousand or a fraction. Write it with no comma."
        )
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise SavippError(f"{where}: '{text}' is not a number")
    return number
