"""One evaluation, from a run folder or a baseline's name to a scores file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from savipp_core import storage
from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError, some_of
from savipp_core.params import read_row
from savipp_evaluation.records.scores import OBJECTS, SCORES, Learning, Scores, Variant
from savipp_evaluation.records.spreadsheet import write_csv
from savipp_evaluation.scoring.baselines import TRACKERS
from savipp_evaluation.scoring.clips import Windows
from savipp_evaluation.scoring.forecasting import FORECASTERS, score_forecaster
from savipp_evaluation.scoring.learned import tracker_of
from savipp_evaluation.scoring.params import EvaluateParams, evaluate_params
from savipp_evaluation.scoring.tracking import score_tracker
from savipp_model.nn.config import ForecasterConfig
from savipp_model.runs.trained import TrainedModel, load_model

_PAPER_OBJECTS = 10


class Evaluation(NamedTuple):
    scores: Scores
    objects: pd.DataFrame | None

    def write(self, out: Path, summary: Path | None = None) -> None:
        write_csv(pd.DataFrame() if self.objects is None else self.objects, out / OBJECTS, 3)
        storage.write_bytes(summary or out / SCORES, self.scores.model_dump_json().encode() + b"\n")

    def describe(self) -> str:
        scores = self.scores
        lines = {scores.model: scores.headline}
        if scores.tracking and len(scores.tracking.by_class) > 1:
            lines |= {f"  {name}": values for name, values in scores.tracking.by_class.items()}
        if scores.learning and scores.learning.untrained:
            lines["untrained"] = scores.learning.untrained
        text = [
            f"{label}: "
            + ", ".join(f"{k} {round(v, 2):g}" for k, v in values.items() if v is not None)
            for label, values in lines.items()
        ]
        if tracking := scores.tracking:
            text.append(
                f"{tracking.windows} windows; {tracking.frames_outside_windows} frames fit in none"
            )
            if tracking.masked_frames:
                text.append(
                    f"FG-ARI scored {tracking.masked_frames} frames, and left out "
                    f"{tracking.windows_without_foreground} windows with no foreground"
                )
        return "\n".join(text)


def evaluate(
    subject: str,
    dataset: Dataset,
    params_file: Path | None = None,
    *,
    data_name: str = "",
    on_training_data: bool = False,
    **flags: Any,
) -> Evaluation:
    """`subject` is a run folder, a baseline, or a row whose `model.baseline` names one."""
    dataset.check()
    row = read_row(params_file, subject)
    baseline = row.model.get("baseline", subject)
    manifest = dataset.manifest
    blank = Scores(
        model=row.name or subject,
        variant=Variant(row=subject, data=data_name),
        origin=manifest.origin,
        source=manifest.parameters.source,
        data_digest=manifest.digest,
        seen_in_training=0,
        learning=None,
    )
    if baseline in TRACKERS | FORECASTERS:
        params = evaluate_params(params_file, subject, **flags)
        return _score_baseline(baseline, blank, dataset, params)
    if not Path(subject).is_dir():
        raise SavippError(
            f"'{subject}' is neither a run folder nor one of the baselines: "
            f"{', '.join(TRACKERS | FORECASTERS)}."
        )

    model = load_model(subject)
    record, train = model.record, model.record.train
    params = evaluate_params(params_file, record.row, **flags)
    seen = sorted(set(record.data.videos) & set(dataset.names))
    if seen and not on_training_data:
        raise SavippError(
            f"{subject} was trained on {some_of(seen)}, so its scores there would flatter it. "
            "Pass --on-training-data if that is what you want."
        )
    variant = Variant(
        row=record.row, data=data_name, **train.model_dump(include=set(Variant.model_fields))
    )
    blank = blank.model_copy(
        update={"model": record.name, "variant": variant, "seen_in_training": len(seen)}
    )
    scores, objects = _score_model(model, blank, dataset, params)
    untrained = (
        _score_model(model.untrained(), blank, dataset, params) if params.untrained else None
    )
    learning = Learning(
        weights_sha256=record.weights_sha256,
        training_digest=record.data.digest,
        steps=train.steps,
        first_loss=record.first_loss,
        last_loss=record.last_loss,
        untrained=untrained.scores.headline if untrained else None,
    )
    return Evaluation(scores.model_copy(update={"learning": learning}), objects)


def _score_baseline(
    name: str, blank: Scores, dataset: Dataset, params: EvaluateParams
) -> Evaluation:
    if name in FORECASTERS:
        return _forecasts(FORECASTERS[name], blank, dataset, params)
    windows = Windows(dataset, params.frames, params.objects or _PAPER_OBJECTS)
    tracking, objects = score_tracker(TRACKERS[name], windows, params)
    return Evaluation(blank.model_copy(update={"tracking": tracking}), objects)


def _score_model(
    model: TrainedModel, blank: Scores, dataset: Dataset, params: EvaluateParams
) -> Evaluation:
    config = model.config
    if isinstance(config, ForecasterConfig):
        classes = dataset.manifest.parameters.map_classes
        return _forecasts(lambda past, n: model.forecast(past, n, classes), blank, dataset, params)
    if dataset.size != model.size:
        sizes = ["x".join(map(str, size)) for size in (model.size, dataset.size)]
        raise SavippError(
            f"The model was trained at {sizes[0]}, and {dataset.folder} is {sizes[1]}"
        )
    count = params.objects or config.slots - 1
    if config.conditional and count >= config.slots:
        raise SavippError(f"objects is {count}, and this model follows {config.slots - 1} at most")
    windows = Windows(dataset, params.frames, count)
    tracking, objects = score_tracker(tracker_of(model, params.batch_size), windows, params)
    return Evaluation(blank.model_copy(update={"tracking": tracking}), objects)


def _forecasts(
    forecast: Callable, blank: Scores, dataset: Dataset, params: EvaluateParams
) -> Evaluation:
    return Evaluation(
        blank.model_copy(update={"forecast": score_forecaster(forecast, dataset, params)}), None
    )
