"""CSV files in which text stays text."""

import pandas as pd

from savipp_core.spreadsheet import as_text


def csv_text(table: pd.DataFrame, decimals: int = 2) -> str:
    safe = table.map(as_text).rename(columns=as_text)
    return str(safe.to_csv(index=False, float_format=f"%.{decimals}f", lineterminator="\n"))
