"""The runs that the player can show side by side."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from savipp_core.errors import SavippError
from savipp_core.hashing import file_digest
from savipp_evaluation.scoring.scores import METRICS, OBJECT_COLUMNS, OBJECTS, PREDICTIONS, Scores
from savipp_evaluation.tables.study import Run, Study, same_protocol


class ReportRow(NamedTuple):
    name: str
    scores: Scores
    folder: Path | None  # of its objects and predictions, if they are here

    def objects(self) -> pd.DataFrame:
        advice = f"Evaluate the run with --out {self.folder} first."
        if self.folder is None or not (path := self.folder / OBJECTS).is_file():
            raise SavippError(f"{self.folder} has no {OBJECTS}. {advice}")
        texts = {"video": str, "track": str}
        objects = pd.read_csv(path, dtype=texts, keep_default_na=False, na_values=[""])
        objects = objects.reindex(columns=OBJECT_COLUMNS)
        means = np.array([self.scores.headline[metric] for metric in METRICS], float)
        if not np.allclose(objects[list(METRICS)].mean(), means, atol=1e-3, rtol=0, equal_nan=True):
            raise SavippError(f"{path} is from another evaluation than the tables. {advice}")
        return objects


def rows_of(study: Study, featured: Run, folder: Path) -> list[ReportRow]:
    """Returns the featured run, whose files are in `folder`, and a seed of each line that is like
    it."""
    runs = list(_comparable(study, featured))
    models = Counter(run.scores.model for run in runs)
    return [
        ReportRow(
            run.scores.model if models[run.scores.model] == 1 else run.folder.name,
            run.scores,
            folder if run is featured else _folder_of(run, folder.parent),
        )
        for run in runs
    ]


def _comparable(study: Study, featured: Run) -> Iterator[Run]:
    lines = set()
    for run in (featured, *study.runs):
        line = run.scores.variant.model_copy(update={"seed": 0}), *run.swept.values()
        is_alike = run.scores.data_digest == featured.scores.data_digest
        if line not in lines and is_alike and same_protocol(run.scores, featured.scores):
            lines.add(line)
            yield run


def _folder_of(run: Run, beside: Path) -> Path | None:
    """Finds a run's files with its scores, or in a study with the featured run's weights."""
    for folder in (run.folder, beside / run.folder.name):
        path = folder / PREDICTIONS
        if path.is_file() and file_digest(path) == run.scores.predictions_sha256:
            return folder
    return None
