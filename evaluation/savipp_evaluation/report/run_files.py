"""Where the files of a study's runs lie, and the runs that the player can show side by side."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from savipp_core.errors import SavippError
from savipp_core.hashing import file_digest, json_digest
from savipp_core.params import Params
from savipp_evaluation.report import glossary
from savipp_evaluation.scoring.methods import Method, open_method
from savipp_evaluation.scoring.scores import METRICS, OBJECT_COLUMNS, OBJECTS, PREDICTIONS
from savipp_evaluation.tables.study import Run, Study, same_protocol
from savipp_model.interface import Tracker
from savipp_model.runs.folder import CURVES, RECORD, RunRecord, read_record
from savipp_model.runs.trained import TrainedModel, load_model


class Featured(NamedTuple):
    """The run whose clips the page shows."""

    model: TrainedModel
    trained_in: Path
    scored_in: Path


class Training(NamedTuple):
    folder: Path
    record: RunRecord


class RunFiles:
    """A run's files are with its scores, or in a study beside those of the featured run."""

    def __init__(self, study: Study, featured: Featured, data_digest: str, params: Params) -> None:
        self.study, self.params, self._given = study, params, featured
        self.featured = _run_of(study, featured, data_digest)
        self._methods: dict[Path, Method | None] = {self.featured.folder: featured.model}
        self._trackers: dict[Path, Tracker] = {}

    def comparable(self, first: Sequence[str]) -> list[Run]:
        """Returns a seed of each of the study's own lines that was scored like the featured run.

        That one comes first, and then the runs that are named in `first`.
        """
        named = [run for name in first for run in self.study.runs if run.folder.name == name]
        scores, lines = self.featured.scores, dict[tuple, Run]()
        for run in (self.featured, *named, *self.study.runs):
            is_alike = run.scores.data_digest == scores.data_digest
            if is_alike and same_protocol(run.scores, scores) and not run.imported:
                unseeded = run.scores.variant.model_copy(update={"seed": 0})
                lines.setdefault((unseeded, *run.swept.values()), run)
        return list(lines.values())

    def predictions(self, run: Run) -> Path | None:
        """Returns the file of the predictions that were scored, if it is here."""
        scored_in = self._given.scored_in
        own = [scored_in] * (run is self.featured)
        for folder in (*own, run.folder, scored_in.parent / run.folder.name):
            path = folder / PREDICTIONS
            if path.is_file() and file_digest(path) == run.scores.predictions_sha256:
                return path
        return None

    def objects(self, run: Run, predictions: Path | None) -> pd.DataFrame:
        """Returns the scores of a run's objects, which lie beside its predictions."""
        folder = predictions.parent if predictions else self._given.scored_in
        advice = f"Evaluate the run with --out {folder} first."
        if not (path := folder / OBJECTS).is_file():
            raise SavippError(f"{folder} has no {OBJECTS}. {advice}")
        texts = {"video": str, "track": str}
        objects = pd.read_csv(path, dtype=texts, keep_default_na=False, na_values=[""])
        objects = objects.reindex(columns=OBJECT_COLUMNS)
        means = np.array([run.scores.headline[metric] for metric in METRICS], float)
        if not np.allclose(objects[list(METRICS)].mean(), means, atol=1e-3, rtol=0, equal_nan=True):
            raise SavippError(f"{path} is from another evaluation than the tables. {advice}")
        return objects

    def training(self, run: Run) -> Training | None:
        """Returns the folder that has the run's weights and settings, if it is here."""
        if (learning := run.scores.learning) is None:
            return None
        for each in self._trainings.get(learning.weights_sha256, ()):
            # Runs that differ only in their rules of tracking have the same weights.
            settings = json_digest(each.record.settings())
            if not learning.settings or settings == json_digest(learning.settings):
                return each
        return None

    def curves(self, run: Run) -> Path | None:
        """Returns the folder of a run's training curves, if it is here."""
        training = self.training(run)
        trained = [run.folder.with_name(training.folder.name), training.folder] if training else []
        folders = (folder / CURVES / "plots/metrics" for folder in (run.folder, *trained))
        return next(filter(Path.is_dir, folders), None)

    def method(self, run: Run) -> Method | None:
        """Opens a run's model or baseline, once. Returns None if its weights are not here."""
        if run.folder not in self._methods:
            if run.scores.learning:
                training = self.training(run)
                self._methods[run.folder] = load_model(training.folder) if training else None
            else:
                self._methods[run.folder] = open_method(run.scores.variant.row, self.params)
        return self._methods[run.folder]

    def tracker(self, run: Run) -> Tracker | None:
        if run.folder not in self._trackers:
            method = self.method(run)
            tracker = method.tracker() if isinstance(method, TrainedModel) else method
            if isinstance(tracker, Tracker):
                self._trackers[run.folder] = tracker
        return self._trackers.get(run.folder)

    def name(self, run: Run) -> str:
        """Returns what the player calls a run."""
        seeds = {
            e.scores.variant.seed for e in self.study.runs if e.scores.model == run.scores.model
        }
        return glossary.label(run, with_seed=len(seeds) > 1)

    @cached_property
    def _trainings(self) -> dict[str, list[Training]]:
        """Returns the runs that are here, by the digest of their weights."""
        given = self._given
        found = {
            given.model.record.weights_sha256: [Training(given.trained_in, given.model.record)]
        }
        for folder in self._run_folders():
            with suppress(SavippError):  # it is unfinished, or none of this study's
                record = read_record(str(folder))
                found.setdefault(record.weights_sha256, []).append(Training(folder, record))
        return found

    def _run_folders(self) -> Iterator[Path]:
        for parent in dict.fromkeys([self._given.trained_in.parent, self.featured.folder.parent]):
            yield from (record.parent for record in sorted(parent.glob(f"*/{RECORD}")))


def _run_of(study: Study, featured: Featured, data_digest: str) -> Run:
    """Returns the one in the tables that is of these weights on this data."""
    wanted = featured.model.record.weights_sha256, data_digest
    for run in sorted(study.runs, key=lambda run: run.folder.name != featured.scored_in.name):
        learning = run.scores.learning
        if learning and (learning.weights_sha256, run.scores.data_digest) == wanted:
            return run
    raise SavippError(
        f"No scores in the tables are of the weights in {featured.trained_in} on that data. "
        "Evaluate the run again."
    )
