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
    # Only labels, which are not used, can hold anything but ASCII.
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
    rows = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    header: list[str] = []
    has_begun = False
    for row in rows:
        where, cells = f"{file}, line {rows.line_num}", [cell.strip() for cell in row]
        filled = [place for place, cell in enumerate(cells) if cell]
        if is_header(cells):
            header, has_begun = cells, True
            continue
        if not filled:
            continue
        first = cells[filled[0]]
        is_remark = first.startswith("#") or (len(filled) == 1 and not has_begun)
        if is_remark and not _SPREADSHEET_ERROR.match(first):
            continue
        has_begun = True
        if not header:
            yield Entry(where, cells[filled[0] : filled[-1] + 1])
        elif filled[-1] >= len(header):
            raise SavippError(f"{where}: there are more values than headings")
        else:
            yield Entry(where, named=list(zip(header, cells, strict=False)))
