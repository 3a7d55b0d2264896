"""A study's tables, metrics and figures, as files."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from savipp_core import outputs
from savipp_evaluation.scoring.spreadsheet import csv_text
from savipp_evaluation.tables import render
from savipp_evaluation.tables.figures import draw_figures
from savipp_evaluation.tables.table import HEADLINES, Table


def table_texts(tables: Sequence[Table]) -> dict[str, str]:
    """Returns each file's text by name.

    A table's Markdown comes first, since it shows whose the other files are.
    """
    texts = {f"{table.name}.md": render.markdown(table) for table in tables}
    for table in tables:
        texts[f"{table.name}.csv"] = csv_text(table.frame)
        texts[f"{table.name}.tex"] = render.latex(table)
    metrics = {table.name: _metrics(table) for table in tables if table.name in HEADLINES}
    return texts | {"metrics.json": json.dumps(metrics, indent=1) + "\n"}


def write_tables(
    tables: Sequence[Table],
    results: Path,
    *,
    always: Sequence[str] = (),
    beside: Mapping[str, str] | None = None,
    replace: bool = False,
) -> None:
    """The tables named in `always` are written empty if no run has their scores."""
    texts = table_texts(tables) | dict(beside or {})
    for name in always:
        for suffix in ("csv", "md", "tex"):
            texts.setdefault(f"{name}.{suffix}", "")
    files = {results / name: text.encode() for name, text in texts.items()}
    for name, png in draw_figures(tables).items():
        files[results / "details" / f"{name}.png"] = png
    if not replace:
        is_ours = any(_has_our_caption(results / f"{name}.md") for name in HEADLINES)

        def wrote(path: Path) -> bool:
            is_table = path.suffix in (".csv", ".md", ".tex")
            return _has_our_caption(path.with_suffix(".md")) if is_table else is_ours

        outputs.check_replaceable(files, wrote)
    (results / "details").mkdir(exist_ok=True)
    outputs.write_files(files)


def _has_our_caption(markdown: Path) -> bool:
    return markdown.is_file() and render.UNITS.encode() in markdown.read_bytes()


def _metrics(table: Table) -> dict[str, dict[str, float]]:
    return {
        "/".join(str(cells[key]) for key in table.keys): {
            name: round(value, 2)
            for name, value in cells.items()
            if isinstance(value, float) and pd.notna(value) and not name.endswith("_se")
        }
        for cells, _ in table.lines
    }
