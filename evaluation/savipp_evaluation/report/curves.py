"""Training curves, as the data of the page's charts."""

import csv
import math
from pathlib import Path
from typing import Any

from savipp_evaluation.report import glossary
from savipp_evaluation.report.run_files import RunFiles
from savipp_evaluation.report.summary import MOST_TELLING

_POINTS = 100  # of a curve, at most


def training_curves(files: RunFiles) -> dict[str, Any]:
    """Returns each training's curves, with the numbers of the study's runs that share it."""
    trainings: dict[Path, dict[str, Any]] = {}
    for number, run in enumerate(files.study.runs):
        if (folder := files.curves(run)) is None:
            continue
        if folder not in trainings:
            on = f" on {run.scores.variant.data}" * _varies_data(files, run.scores.model)
            curves = {path.stem: _read(path) for path in sorted(folder.glob("*.tsv"))}
            line = glossary.label(run) + on
            trainings[folder] = {"name": files.name(run) + on, "line": line, "curves": curves}
        trainings[folder].setdefault("runs", []).append(number)
    names = {name for training in trainings.values() for name in training["curves"]}
    return {
        "metrics": [[name, *glossary.curve(name)] for name in sorted(names, key=_order)],
        "trainings": [training for training in trainings.values() if training["curves"]],
    }


def _varies_data(files: RunFiles, model: str) -> bool:
    runs = [run.scores for run in files.study.runs if run.scores.model == model]
    return len({each.learning.training_digest for each in runs if each.learning}) > 1


def _order(name: str) -> tuple:
    """Puts the loss first, and then the validation scores, from the most telling."""
    score = name.removeprefix("validation_")
    telling = MOST_TELLING.index(score) if score in MOST_TELLING else len(MOST_TELLING)
    ahead = int(score.removeprefix(glossary.AHEAD)) if score.startswith(glossary.AHEAD) else 0
    return name != "loss", score == name, telling, -ahead, name


def _read(path: Path) -> dict[str, list]:
    points = list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))
    points = points[:: -math.ceil(len(points) / _POINTS) or 1][::-1]  # the last is always kept
    values = (float(point[path.stem]) for point in points)
    return {
        "x": [int(point["step"]) for point in points],
        "y": [float(f"{value:.4g}") if math.isfinite(value) else None for value in values],
    }
