"""The cells in which two versions of a table differ, and why."""

import io
import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from savipp_core.errors import SavippError
from savipp_evaluation.scoring.scores import SCORES
from savipp_evaluation.tables.causes import RECORDS, RecordsByPath, causes

_KEYS = (
    *("model", "claim", "dataset", "noise_cm", "points_percent", "protocol", "checkpoint_step"),
    *("class", "class_order", "true_class", "horizon", "metric"),
)


def changed_cells(before: str, after: str) -> Iterator[str]:
    old, new = _cells(before), _cells(after)
    for line, column in old | new:
        if (was := old.get((line, column), "")) != (now := new.get((line, column), "")):
            yield f"{line}: {column} {was or 'empty'} -> {now or 'empty'}"


def compare_revisions(results: Path, first: str, second: str | None) -> list[str]:
    """Compares two git revisions, or one and the files on disk. The causes come first."""
    old, new = (_files_at(results, revision, _is_table) for revision in (first, second))
    if not old and not new:
        raise SavippError(f"{results} has no tables at either revision")
    cells = [
        f"  {name}: {cell}"
        for name in sorted(old | new)
        for cell in changed_cells(old.get(name, ""), new.get(name, ""))
    ]
    if not cells:
        return ["No cell differs"]
    reasons = causes(_records_at(results, first), _records_at(results, second)) or [
        "No record says. A table or its scores were edited, or git does not keep their records."
    ]
    return ["Why:", *(f"  {each}" for each in reasons), f"Cells that differ: {len(cells)}", *cells]


def _cells(text: str) -> dict[tuple[str, str], str]:
    try:
        frame = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    except (pd.errors.EmptyDataError, pd.errors.ParserError):
        return {}
    keys = [name for name in frame.columns if name in _KEYS or "." in name]  # or was swept
    return {
        (",".join(str(line[key]) for key in keys), str(column)): value
        for line in frame.to_dict("records")
        for column, value in line.items()
        if column not in keys
    }


def _is_table(name: str) -> bool:
    return name.endswith(".csv") and not name.startswith("runs/")


def _records_at(results: Path, revision: str | None) -> RecordsByPath:
    """Runs that were made by hand have no copy in records.json, so their own files are read."""
    texts = _files_at(results, revision, (RECORDS, "tables.provenance.json").__contains__)
    if RECORDS not in texts:
        texts = _files_at(
            results, revision, lambda name: name.endswith((SCORES, "provenance.json"))
        )
    try:
        records = {name: json.loads(text) for name, text in texts.items()}
    except ValueError:
        raise SavippError(f"{results} has a damaged record at {revision or 'present'}") from None
    return {**records.pop(RECORDS, {}), **records}


def _files_at(results: Path, revision: str | None, wanted: Callable[[str], bool]) -> dict[str, str]:
    if revision is None:
        paths = {path.relative_to(results).as_posix(): path for path in results.rglob("*.*")}
        return {name: path.read_text("utf-8-sig") for name, path in paths.items() if wanted(name)}
    names = _git(results, "ls-tree", "-r", "-z", "--name-only", "--end-of-options", revision)
    return {n: _git(results, "show", f"{revision}:./{n}") for n in names.split("\0") if wanted(n)}


def _git(folder: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, encoding="utf-8")
    if done.returncode:
        raise SavippError(f"git: {done.stderr.strip()}")
    return done.stdout
