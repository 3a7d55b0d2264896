"""A table, each of whose lines remembers the runs behind it."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from savipp_evaluation.tables.study import Run

HEADLINES = ("tracking", "segmentation", "videos", "forecast")  # the others are details
LOWER_IS_BETTER = ("com", "id_switches")

Line = tuple[dict[str, Any], list[Run]]


@dataclass(frozen=True)
class Table:
    name: str  # its path under the study's results, without a suffix
    title: str
    keys: tuple[str, ...]  # the columns that identify a line
    lines: list[Line]
    note: str = ""  # for its caption, in place of the protocols

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame([cells for cells, _ in self.lines])

    @property
    def runs(self) -> list[Run]:
        return [run for _, runs in self.lines for run in runs]
