"""CSV files in which text stays text."""

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_text(table: pd.DataFrame, decimals: int = 2) -> str:
    safe = table.map(as_text).rename(columns=as_text)
    return str(safe.to_csv(index=False, float_format=f"%.{decimals}f", lineterminator="\n"))


def as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula, so it gets a leading quote."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
