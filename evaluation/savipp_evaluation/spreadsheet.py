"""CSV files in which text stays text."""

from pathlib import Path

import pandas as pd

from savipp_core import storage

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(table: pd.DataFrame, path: Path, decimals: int = 2) -> None:
    """A spreadsheet would run a cell that starts like a formula, so it gets a leading quote."""
    safe = table.map(_as_text).rename(columns=_as_text)
    text = safe.to_csv(index=False, float_format=f"%.{decimals}f", lineterminator="\n")
    storage.write_bytes(path, text.encode())


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
