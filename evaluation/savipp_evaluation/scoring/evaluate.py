"""One evaluation, from a run folder or a baseline's name to a scores file."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from savipp_core import outputs
from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError, some_of
from savipp_core.params import Params, record_text
from savipp_evaluation.scoring.baselines import TRACKERS
from savipp_evaluation.scoring.clips import Windows
from savipp_evaluation.scoring.forecasting import FORECASTERS, Forecast, score_forecaster
from savipp_evaluation.scoring.learned import tracker_of
from savipp_evaluation.scoring.params import EvaluateParams, evaluate_params
from savipp_evaluation.scoring.scores import (
    FORMAT_VERSION,
    OBJECT_COLUMNS,
    Learning,
    Protocol,
    Scores,
    Variant,
    read_scores,
)
from savipp_evaluation.scoring.spreadsheet import csv_text
from savipp_evaluation.scoring.trackers import Tracker
from savipp_evaluation.scoring.tracking import score_tracker
from savipp_model.nn.forecaster.config import ForecasterConfig
from savipp_model.runs.trained import TrainedModel, load_model

Method = TrainedModel | Tracker | Forecast
_WAYMO_OBJECTS, _MOVI_OBJECTS = 10, 23  # in a window, as in the paper


class Evaluation(NamedTuple):
    scores: Scores
    objects: pd.DataFrame | None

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


class Destination(NamedTuple):
    scores: Path
    objects: Path
    replace: bool = False

    def check(self, planned: Scores) -> None:
        if self.replace:
            return
        outputs.check_replaceable([self.scores], lambda p: planned.is_of_same_job(read_scores(p)))
        header = ",".join(OBJECT_COLUMNS[:4]).encode()
        outputs.check_replaceable(
            [self.objects], lambda path: header.startswith(path.read_bytes().strip()[: len(header)])
        )

    def write(self, result: Evaluation) -> None:
        objects = pd.DataFrame() if result.objects is None else result.objects
        outputs.write_files(
            {
                self.objects: csv_text(objects, 3).encode(),
                self.scores: record_text(result.scores.model_dump(mode="json")),
            }
        )


def evaluate(
    subject: str,
    dataset: Dataset,
    params: Params,
    *,
    destination: Destination | None = None,
    data_name: str = "",
    on_training_data: bool = False,
    **flags: Any,
) -> Evaluation:
    """`subject` is a run folder, a baseline, or a row whose `model.baseline` names one."""
    dataset.check()
    method = _method(subject, params)
    model = method if isinstance(method, TrainedModel) else None
    settings = evaluate_params(params, model.record.row if model else subject, **flags)
    manifest = dataset.manifest
    planned = Scores(
        format_version=FORMAT_VERSION,
        model=params.row(subject).name or subject,
        variant=Variant(row=subject, data=data_name),
        origin=manifest.origin,
        source=manifest.parameters.source,
        data_digest=manifest.digest,
        protocol=_protocol(method, dataset, settings),
        seen_in_training=0,
        learning=None,
    )
    if model:
        _check_fit(model, dataset, on_training_data)
        planned = _credited(planned, model, dataset)
    if destination:
        destination.check(planned)
    result = _score(method, planned, dataset, settings)
    if model and planned.learning and settings.untrained:
        untrained = _score(model.untrained(), planned, dataset, settings).scores.headline
        learning = planned.learning.model_copy(update={"untrained": untrained})
        result = result._replace(scores=result.scores.model_copy(update={"learning": learning}))
    if destination:
        destination.write(result)
    return result


def _method(subject: str, params: Params) -> Method:
    baseline = params.row(subject).model.get("baseline", subject)
    if known := (TRACKERS | FORECASTERS).get(str(baseline)):
        return known
    if not Path(subject).is_dir():
        raise SavippError(
            f"'{baseline}' is neither a run folder nor one of the baselines: "
            f"{', '.join(TRACKERS | FORECASTERS)}."
        )
    return load_model(subject)


def _forecasts(method: Method) -> bool:
    if isinstance(method, TrainedModel):
        return isinstance(method.config, ForecasterConfig)
    return not isinstance(method, Tracker)


def _protocol(method: Method, dataset: Dataset, settings: EvaluateParams) -> Protocol:
    """It comes from the data and the settings, and is the same for every model."""
    size, fps = dataset.size, dataset.manifest.parameters.fps
    if _forecasts(method):
        horizons = tuple(sorted(set(settings.horizons)))
        return Protocol(size=size, fps=fps, context=settings.context, horizons=horizons)
    usual = _MOVI_OBJECTS if dataset[0].index.masks_follow_tracks else _WAYMO_OBJECTS
    return Protocol(size=size, fps=fps, frames=settings.frames, objects=settings.objects or usual)


def _check_fit(model: TrainedModel, dataset: Dataset, on_training_data: bool) -> None:
    if (seen := dataset.manifest.videos_among(model.record.data.seen)) and not on_training_data:
        raise SavippError(
            f"{model.record.name} was trained on {some_of(seen)}, so its scores there would "
            "flatter it. Pass --on-training-data if that is what you want."
        )
    given = dataset.size, dataset.manifest.parameters.fps
    if not _forecasts(model) and given != (model.size, model.fps):
        trained, found = (
            "{}x{} and {:g} fps".format(*size, fps)
            for size, fps in ((model.size, model.fps), given)
        )
        raise SavippError(
            f"The model was trained at {trained}, and {dataset.folder} is {found}. "
            "Prepare it with the model's --size and --fps."
        )


def _credited(planned: Scores, model: TrainedModel, dataset: Dataset) -> Scores:
    record = model.record
    swept = record.train.model_dump(include=set(Variant.model_fields))
    learning = Learning(
        weights_sha256=record.weights_sha256,
        training_digest=record.data.digest,
        steps=record.train.steps,
        first_loss=record.first_loss,
        last_loss=record.last_loss,
        untrained=None,
    )
    return planned.model_copy(
        update={
            "model": record.name,
            "variant": Variant(row=record.row, data=planned.variant.data, **swept),
            "seen_in_training": len(dataset.manifest.videos_among(record.data.seen)),
            "learning": learning,
        }
    )


def _score(
    method: Method, planned: Scores, dataset: Dataset, settings: EvaluateParams
) -> Evaluation:
    if isinstance(method, TrainedModel) and _forecasts(method):
        method = partial(method.forecast, classes=dataset.manifest.parameters.map_classes)
    elif isinstance(method, TrainedModel):
        method = tracker_of(method, settings.batch_size)
    if not isinstance(method, Tracker):
        forecast = score_forecaster(method, dataset, settings)
        return Evaluation(planned.model_copy(update={"forecast": forecast}), None)
    assert planned.protocol and planned.protocol.objects
    windows = Windows(dataset, settings.frames, planned.protocol.objects)
    tracking, objects = score_tracker(method, windows, settings)
    return Evaluation(planned.model_copy(update={"tracking": tracking}), objects)
