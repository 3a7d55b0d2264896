"""The records in a boxes file, each with its place for error messages."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from savipp_core.errors import SavippError

_MAX_BYTES = 1 << 20
_NUMBER = re.compile(r"-?(\d+|\d{1,2}[.,\s']\d{3})([.,]\d+)?")
_GROUPED = re.compile(r"-?[1-9](?P<mark>[.,])\d{3}")  # a frame is under 10,000 pixels wide
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/A|#+$)")  # such as #REF!, which is no comment


class Entry(NamedTuple):
    where: str
    values: Sequence[object] = ()  # those that have no heading
    named: Sequence[tuple[str, object]] = ()


def read_entries(file: Path, is_header: Callable[[Sequence[str]], bool]) -> list[Entry]:
    with file.open("rb") as stream:
        data = stream.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise SavippError(f"{file} is over the limit of {_MAX_BYTES:,} bytes for a box file")
    # Only labels can hold anything but ASCII, and a wrong letter there changes no box.
    text = data.decode(json.detect_encoding(data), errors="replace")
    is_json = file.suffix.lower() == ".json"
    try:
        entries = list(_from_json(text, file) if is_json else _from_csv(text, file, is_header))
    except (ValueError, csv.Error, RecursionError) as error:
        raise SavippError(f"{file} is not valid {'JSON' if is_json else 'CSV'}: {error}") from None
    if not entries:
        raise SavippError(f"{file} holds no box")
    return entries


def _from_json(text: str, file: Path) -> Iterator[Entry]:
    document = json.loads(text)
    listed = document.pop("boxes", None) if isinstance(document, dict) else document
    if not isinstance(listed, list):
        raise SavippError(f"{file} must hold a list of boxes")
    shared = list(document.items()) if isinstance(document, dict) else []  # holds for every box
    for number, entry in enumerate(listed, 1):
        where = f"{file}, box {number}"
        if isinstance(entry, dict):
            yield Entry(where, named=[*entry.items(), *shared])
        else:
            yield Entry(where, entry if isinstance(entry, list) else [entry], shared)


def _from_csv(text: str, file: Path, is_header: Callable[[Sequence[str]], bool]) -> Iterator[Entry]:
    # A box has four fields, so the separator is one that some line has three of.
    counts = {d: max((line.count(d) for line in text.splitlines()), default=0) for d in ";\t|"}
    separator = next((d for d, count in counts.items() if count >= 3), ",")
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows: dict[int, list[str]] = {}
    for row in reader:
        cells = [cell.strip() for cell in row]
        if is_header(cells) or not _is_remark(cells, at_top=not rows):
            rows[reader.line_num] = cells
    used = sorted({place for cells in rows.values() for place, cell in enumerate(cells) if cell})
    marks = _decimal_marks([cell for cells in rows.values() for cell in cells], separator)
    header: list[str] = []
    for line, cells in rows.items():
        where = f"{file}, line {line}"
        values = [_as_number(cells[place], marks, where) for place in used if place < len(cells)]
        if is_header(cells):
            header = values
        elif not header:
            yield Entry(where, values)
        elif any(values[len(header) :]):
            raise SavippError(f"{where}: there are more values than headings")
        else:
            yield Entry(where, named=list(zip(header, values, strict=False)))


def _is_remark(cells: Sequence[str], at_top: bool) -> bool:
    """Says whether this is an empty row, a comment, or a title above the table."""
    filled = list(filter(None, cells))
    if not filled or _SPREADSHEET_ERROR.match(filled[0]):
        return not filled
    return filled[0].startswith("#") or (at_top and len(filled) == 1)


def _decimal_marks(cells: Sequence[str], separator: str) -> set[str]:
    """Returns those that the file's numbers show to be in use.

    `1.143` alone could be a thousand.
    """
    clear = [cell for cell in cells if _NUMBER.fullmatch(cell) and not _GROUPED.fullmatch(cell)]
    shown = {mark for cell in clear for mark in re.findall("[.,]", cell)[-1:]}
    has_commas = separator == ";" or any("," in cell for cell in cells if _NUMBER.fullmatch(cell))
    return shown or (set() if has_commas else {"."})


def _as_number(cell: str, marks: set[str], where: str) -> str:
    """Returns the cell in Python's spelling, if it is a number."""
    if not _NUMBER.fullmatch(cell):
        return cell
    if grouped := _GROUPED.fullmatch(cell):
        if len(marks) != 1:
            raise SavippError(f"{where}: '{cell}' may be a thousand or a fraction")
        if grouped["mark"] not in marks:
            return cell.replace(grouped["mark"], "")
    whole, _, fraction = re.sub(r"[.,](?=\d*$)", "|", cell).partition("|")
    return re.sub(r"[.,\s']", "", whole) + f".{fraction}" * bool(fraction)
