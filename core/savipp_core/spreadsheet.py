"""Keeping a user's text as text in a CSV file, where a spreadsheet would run a formula."""

import re
from typing import TypeVar

Cell = TypeVar("Cell")
# Apostrophes before a formula get one more, so that `unguarded` gives back any text.
_FORMULA = re.compile(r"'*[=+@\t\r-]")


def as_text(cell: Cell) -> Cell | str:
    """Returns the cell, with an apostrophe in front if it is text that starts as a formula does."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    """Returns the text that `as_text` was given."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
