"""The cells of a text table, as people and spreadsheets save it."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from savipp_core import storage
from savipp_core.errors import SavippError

Rows = Mapping[int, Sequence[str]]  # by line number
Entry = TypeVar("Entry")
Parsed = TypeVar("Parsed")

_NUMBER = re.compile(r"-?(\d+|\d{1,2}[.,\s']\d{3})([.,]\d+)?")
_GROUPED = re.compile(r"-?[1-9](?P<mark>[.,])\d{3}")  # a frame is under 10,000 pixels wide
_LOCAL_SPELLING = re.compile(r"\d[,\s']\d")
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/A|#+$)")  # such as #REF!, which is no comment


def read_text(path: str) -> str:
    # Only names can hold anything but ASCII, and a wrong letter there changes no box.
    data = storage.read_bytes(path)
    return data.decode(json.detect_encoding(data), errors="replace")


def parse_each(
    records: Iterable[tuple[int, Entry]], parse: Callable[[Entry], Parsed], unit: str = "line"
) -> list[Parsed]:
    """Parses numbered records, and says in an error which one it is about."""
    parsed = []
    for number, record in records:
        try:
            parsed.append(parse(record))
        except SavippError as error:
            raise type(error)(f"{unit} {number}: {error}") from None
    return parsed


def to_number(value: object) -> float:
    if not is_number(value):
        raise SavippError(f"'{str(value).strip():.40}' is not a number")
    return float(str(value))


def to_whole(value: object, what: str) -> int:
    if str(value).isdecimal():  # a long id would lose digits as a float
        return int(str(value))
    if not (number := to_number(value)).is_integer() or number < 0:
        raise SavippError(f"{what} must be a whole number from 0, and is {value}")
    return int(number)


def is_number(value: object) -> bool:
    try:
        return math.isfinite(float(str(value)))
    except ValueError:
        return False


def words_by_line(text: str) -> Rows:
    lines = enumerate(map(str.split, text.splitlines()), 1)
    return {number: words for number, words in lines if words and not words[0].startswith("#")}


def split_rows(text: str, is_header: Callable[[Sequence[str]], bool]) -> Rows:
    """Returns the rows without titles, comments and empty columns. Numbers are as in Python."""
    # A box has four fields, so the separator is one that some line has three of.
    lines = [line for line in text.splitlines() if not line.startswith("# ")]
    separator = next((d for d in ";\t|," if any(line.count(d) >= 3 for line in lines)), "")
    if not separator and any(sum(map(is_number, line.split())) >= 4 for line in lines):
        separator, text = " ", text.replace("\t", " ")
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=separator or ",", skipinitialspace=True
    )
    rows: dict[int, list[str]] = {}
    for row in reader:
        cells = [cell.strip() for cell in row]
        if not _is_remark(cells, at_top=not rows, in_words=separator == " ") or is_header(cells):
            rows[reader.line_num] = cells
    used = sorted({place for cells in rows.values() for place, cell in enumerate(cells) if cell})
    rows = {n: [cells[place] for place in used if place < len(cells)] for n, cells in rows.items()}
    cells = [cell for row in rows.values() for cell in row]
    if separator != ";" and not _LOCAL_SPELLING.search(";".join(cells)):
        return rows
    marks = _decimal_marks(cells, separator)
    respelled = parse_each(rows.items(), lambda row: [_respelled(cell, marks) for cell in row])
    return dict(zip(rows, respelled, strict=True))


def _is_remark(cells: Sequence[str], at_top: bool, in_words: bool) -> bool:
    """Says whether this is an empty row, a comment, or a title above the table."""
    filled = list(filter(None, cells))
    if not filled or _SPREADSHEET_ERROR.match(filled[0]):
        return not filled
    if at_top and (sum(map(is_number, filled)) < 2 if in_words else len(filled) == 1):
        return True
    return filled[0].startswith(("#", "```"))


def _decimal_marks(cells: Sequence[str], separator: str) -> set[str]:
    """Returns those that the file's numbers show to be in use. `1.143` could be a thousand."""
    numbers = list(filter(_NUMBER.fullmatch, cells))
    clear = (cell for cell in numbers if not _GROUPED.fullmatch(cell))
    shown = {mark for cell in clear for mark in re.findall("[.,]", cell)[-1:]}
    return shown or (set() if separator == ";" or any("," in cell for cell in numbers) else {"."})


def _respelled(cell: str, marks: set[str]) -> str:
    if not _NUMBER.fullmatch(cell):
        return cell
    if grouped := _GROUPED.fullmatch(cell):
        if len(marks) != 1:
            raise SavippError(f"'{cell}' may be a thousand or a fraction")
        if grouped["mark"] not in marks:
            return cell.replace(grouped["mark"], "")
    whole, _, fraction = re.sub(r"[.,](?=\d*$)", "|", cell).partition("|")
    return re.sub(r"[.,\s']", "", whole) + f".{fraction}" * bool(fraction)
