"""A study's tables, arranged for reading: comparable lines together, and nothing empty."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from savipp_evaluation.report import glossary
from savipp_evaluation.report.glossary import AHEAD, Column
from savipp_evaluation.tables.render import remarks
from savipp_evaluation.tables.study import Run
from savipp_evaluation.tables.table import HEADLINES, Table
from savipp_evaluation.tables.untrained import unimproved

_COUNTS = ("seeds", "seeds_against", "objects")  # these are said beside a line's name


class Cell(NamedTuple):
    value: Any
    error: float | None  # the standard error, if there are several seeds
    address: str  # by which `savipp audit --trace` knows it
    is_unimproved: bool

    @property
    def text(self) -> str:
        return f"{self.value:.2f}" if isinstance(self.value, float) else str(self.value)


class TableRow(NamedTuple):
    name: str
    tags: list[str]
    runs: list[Run]
    cells: dict[str, Cell]  # by column, where it has a value


class Group(NamedTuple):
    """Holds rows whose scores can be compared."""

    title: str
    rows: list[TableRow]

    def best(self, name: str) -> list[TableRow]:
        """Returns the rows that have a column's best score, to the decimals that are shown."""
        scored = [row for row in self.rows if name in row.cells]
        if not (scored and (better := glossary.column(name).better)):
            return []
        choose = min if better == "lower" else max
        best = choose((row.cells[name] for row in scored), key=lambda cell: cell.value)
        return [row for row in scored if row.cells[name].text == best.text]

    def marks(self, row: TableRow, name: str) -> bool:
        """Says whether a cell is the best, and beats any other."""
        best = self.best(name)
        return any(row is each for each in best) and len(best) < sum(
            name in each.cells for each in self.rows
        )


class TableView(NamedTuple):
    columns: dict[str, Column]
    groups: list[Group]
    terms: list[Column]  # that the key under it explains
    scope: str  # what was scored, if that is the same for every group
    notes: list[str]

    @property
    def has_marks(self) -> bool:
        rows = ((group, row) for group in self.groups for row in group.rows)
        return any(group.marks(row, name) for group, row in rows for name in row.cells)


def view_of(table: Table) -> TableView:
    grouped: dict[tuple[str, ...], dict[tuple, TableRow]] = defaultdict(dict)
    for cells, runs in table.lines:
        rows, row = grouped[_group_of(table, cells, runs[0])], _row(table, cells, runs)
        # A forecast has a line for each horizon, and those become the columns of one row.
        same = tuple(cells[key] for key in table.keys if key != "horizon")
        rows.setdefault(same, row).cells.update(row.cells)
    # A title leaves out what all groups share, but never the class or the metric of its scores.
    *conditions, _, _ = zip(*grouped, strict=True)
    varies = [*(len(set(each)) > 1 for each in conditions), True, True]
    groups = [
        Group(" · ".join(filter(None, itertools.compress(parts, varies))), [*rows.values()])
        for parts, rows in grouped.items()
    ]
    filled = {name for group in groups for row in group.rows for name in row.cells}
    in_order = [_column_of(name, cells) for cells, _ in table.lines for name in cells]
    columns = {name: glossary.column(name) for name in in_order if name in filled}
    metrics = [glossary.column(cells["metric"]) for cells, _ in table.lines if "metric" in cells]
    terms = {each.term: each for each in (*columns.values(), *metrics)}
    extents = {glossary.extent(run.scores) for run in table.runs}
    scope = extents.pop() if len(extents) == 1 else ""
    return TableView(columns, groups, [*terms.values()], scope, [*_notes(table, columns, groups)])


def _group_of(table: Table, cells: dict[str, Any], run: Run) -> tuple[str, ...]:
    if table.name == "claims":
        return cells["dataset"], "", ""
    kind = ""
    if "class" in cells:
        kind = f"{cells['class']}, {glossary.counted(cells['objects'], 'object')}"
    return *glossary.conditions(run), kind, _metric(cells)


def _metric(cells: dict[str, Any]) -> str:
    if "metric" not in cells:
        return ""
    column = glossary.column(cells["metric"])
    return f"{column.heading} {column.arrow}"


def _column_of(name: str, cells: dict[str, Any]) -> str:
    return f"{AHEAD}{cells['horizon']}" if name == "miou" and "horizon" in cells else name


def _row(table: Table, cells: dict[str, Any], runs: list[Run]) -> TableRow:
    line = ",".join(str(cells[key]) for key in table.keys)
    worse = unimproved((cells, runs)) if table.name in HEADLINES else []
    shown = {
        _column_of(name, cells): Cell(
            value,
            None if pd.isna(error := cells.get(f"{name}_se")) else error,
            f"{table.name.rpartition('/')[2]}:{line}:{name}",
            name in worse,
        )
        for name, value in cells.items()
        if name not in (*table.keys, *_COUNTS) and not name.endswith("_se") and pd.notna(value)
    }
    if table.name == "claims":
        swept = [f"{key} = {cells[key]}" for key in table.keys if "." in key and cells[key]]
        return TableRow(cells["claim"], [_metric(cells), *swept], runs, shown)
    seeds = [glossary.counted(cells.get("seeds", len(runs)), "seed")]
    tags = glossary.differences(runs[0]) + seeds * bool(runs[0].scores.learning)
    return TableRow(cells["model"], tags, runs, shown)


def _notes(table: Table, columns: dict[str, Column], groups: Sequence[Group]) -> Iterator[str]:
    """Yields a note only for what the table really has."""
    rows = [row for group in groups for row in group.rows]
    cells = [cell for row in rows for cell in row.cells.values()]
    scores = [run.scores for run in table.runs]
    if any(cell.error is not None for cell in cells):
        yield "± is the standard error over seeds, which are repeats of the same training."
    elif any(each.learning for each in scores) and all(
        line.get("seeds", len(runs)) == 1 for line, runs in table.lines
    ):
        yield "Each model was trained once, so a small gap between two of them may be chance."
    if len(cells) < len(rows) * len(columns):
        yield "A dash stands where a figure is not defined for that row."
    if any(cell.is_unimproved for cell in cells):
        yield "† marks a score that is no better than that of the same model before training."
    if any(each.variant.noise_cm for each in scores):
        yield (
            "LiDAR is the laser sensor whose depth the models learn from. The noise is added to "
            "its distances in training only: every run is scored on the same clean clips."
        )
    if any(each.variant.class_order != "original" for each in scores):
        yield "A reordering gives the classes other numbers, which should make no difference."
    if any(each.variant.protocol == "backwards" for each in scores):
        yield "When a video is played backwards, each object that left it now has to enter."
    if table.name in HEADLINES:
        yield from remarks(table)
