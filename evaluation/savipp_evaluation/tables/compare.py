"""The cells in which two versions of a table differ."""

import io
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from savipp_core.errors import SavippError

_KEYS = (
    "model",
    "claim",
    "dataset",
    "noise_cm",
    "points_percent",
    "class",
    "class_order",
    "true_class",
    "horizon",
    "metric",
)


def changed_cells(before: str, after: str) -> Iterator[str]:
    old, new = _cells(before), _cells(after)
    for line, column in old | new:
        if (was := old.get((line, column), "")) != (now := new.get((line, column), "")):
            yield f"{line}: {column} {was or 'empty'} -> {now or 'empty'}"


def compare_revisions(results: Path, first: str, second: str | None) -> Iterator[str]:
    """Compares two git revisions, or one and the files on disk."""
    old, new = _tables_at(results, first), _tables_at(results, second)
    if not old and not new:
        raise SavippError(f"{results} has no tables at either revision")
    for name in sorted(old | new):
        yield from (
            f"{name}: {cell}" for cell in changed_cells(old.get(name, ""), new.get(name, ""))
        )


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


def _tables_at(results: Path, revision: str | None) -> dict[str, str]:
    if revision is None:
        return {
            p.relative_to(results).as_posix(): p.read_text("utf-8-sig")
            for p in results.rglob("*.csv")
        }
    names = _git(results, "ls-tree", "-r", "-z", "--name-only", "--end-of-options", revision).split(
        "\0"
    )
    return {n: _git(results, "show", f"{revision}:./{n}") for n in names if n.endswith(".csv")}


def _git(folder: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, encoding="utf-8")
    if done.returncode:
        raise SavippError(f"git: {done.stderr.strip()}")
    return done.stdout
