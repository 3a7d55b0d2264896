"""Text files of labels and calibrations."""

import re
from collections.abc import Iterator

from savipp_core import storage


def fields_by_line(path: str, separator: str = r"\s+") -> Iterator[tuple[int, list[str]]]:
    """Yields each line that is not blank, with its number."""
    text = storage.read_bytes(path).decode("utf-8-sig", errors="replace")
    for number, line in enumerate(text.splitlines(), 1):
        if len(re.findall("[;\t]", line)) > 1:  # then a comma between digits is a decimal one
            line = re.sub(r"(?<=\d),(?=\d)", ".", line)
        fields = [field.strip('"') for field in re.split(separator, line.strip())]
        while fields and not fields[-1]:  # a spreadsheet pads its rows
            fields.pop()
        if fields:
            yield number, fields
