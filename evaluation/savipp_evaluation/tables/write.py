"""Writing a study's tables, metrics and figures."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from savipp_core import storage
from savipp_evaluation.records.spreadsheet import write_csv
from savipp_evaluation.tables import render
from savipp_evaluation.tables.build import Table
from savipp_evaluation.tables.figures import draw_figures

_HEADLINES = ("tracking", "segmentation", "forecast")


def write_tables(tables: Sequence[Table], results: Path, always: Sequence[str] = ()) -> None:
    """The tables named in `always` are written empty if no run has their scores."""
    (results / "details").mkdir(exist_ok=True)
    for table in tables:
        write_csv(table.frame, results / f"{table.name}.csv")
        storage.write_bytes(results / f"{table.name}.md", render.markdown(table).encode())
        storage.write_bytes(results / f"{table.name}.tex", render.latex(table).encode())
    for name in set(always) - {table.name for table in tables}:
        for suffix in ("csv", "md", "tex"):
            storage.write_bytes(results / f"{name}.{suffix}", b"")
    for name, png in draw_figures(tables).items():
        storage.write_bytes(results / "details" / f"{name}.png", png)
    metrics = {table.name: _metrics(table) for table in tables if table.name in _HEADLINES}
    storage.write_bytes(results / "metrics.json", json.dumps(metrics, indent=1).encode() + b"\n")


def _metrics(table: Table) -> dict[str, dict[str, float]]:
    """For `dvc metrics`."""
    return {
        "/".join(str(cells[key]) for key in table.keys): {
            name: round(value, 2)
            for name, value in cells.items()
            if isinstance(value, float) and pd.notna(value) and not name.endswith("_se")
        }
        for cells, _ in table.lines
    }
