"""One evaluation, from a run folder, a baseline's name or a user's function to a scores file."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from savipp_core import outputs
from savipp_core.dataset import Dataset
from savipp_core.errors import Message, SavippError, some_of
from savipp_core.hashing import file_digest
from savipp_core.params import Params, record_text
from savipp_core.playback import is_near_rate
from savipp_evaluation.scoring import predictions
from savipp_evaluation.scoring.clips import Windows, usual_objects
from savipp_evaluation.scoring.forecasting import score_forecaster
from savipp_evaluation.scoring.methods import Method, identity_of, open_method
from savipp_evaluation.scoring.params import EvaluateParams, evaluate_params
from savipp_evaluation.scoring.scores import (
    FORMAT_VERSION,
    OBJECT_COLUMNS,
    OBJECTS,
    PREDICTIONS,
    SCORES,
    Learning,
    Protocol,
    Scores,
    Variant,
    read_scores,
    size_and_rate,
)
from savipp_evaluation.scoring.spreadsheet import csv_text
from savipp_evaluation.scoring.tracking import score_tracker
from savipp_evaluation.scoring.whole_videos import score_videos
from savipp_model.interface import Tracker
from savipp_model.runs.trained import TrainedModel


class Evaluation(NamedTuple):
    scores: Scores
    objects: pd.DataFrame | None

    def describe(self) -> Message:
        scores = self.scores
        lines = {scores.model: scores.headline}
        if (tracked := scores.tracking or scores.videos) and len(tracked.by_class) > 1:
            lines |= {f"  {name}": values for name, values in tracked.by_class.items()}
        if scores.learning and scores.learning.untrained:
            lines["untrained"] = scores.learning.untrained
        text = [
            f"{label}: "
            + ", ".join(f"{k} {round(v, 2):g}" for k, v in values.items() if v is not None)
            for label, values in lines.items()
        ]
        text += scores.remarks()
        if tracking := scores.tracking:
            text.append(
                f"{tracking.windows} windows; {tracking.frames_outside_windows} frames fit in none"
            )
            if scores.headline["fg_ari"] is not None:
                text.append(
                    f"FG-ARI scored {tracking.masked_frames} frames, and left out "
                    f"{tracking.windows_without_foreground} windows with no foreground"
                )
        return "\n".join(text)


class Destination(NamedTuple):
    folder: Path
    summary: Path | None = None  # where the scores go, if not into the folder
    replace: bool = False

    @property
    def scores(self) -> Path:
        return self.summary or self.folder / SCORES

    def check(self, planned: Scores) -> None:
        if self.replace:
            return
        outputs.check_replaceable([self.scores], lambda p: planned.is_of_same_job(read_scores(p)))
        outputs.check_replaceable([self.folder / PREDICTIONS], predictions.is_ours)
        header = ",".join(OBJECT_COLUMNS[:4]).encode()
        outputs.check_replaceable(
            [self.folder / OBJECTS],
            lambda path: header.startswith(path.read_bytes().strip()[: len(header)]),
        )

    def write(self, result: Evaluation, predictions_sha256: str) -> None:
        objects = pd.DataFrame() if result.objects is None else result.objects
        scores = result.scores.model_copy(update={"predictions_sha256": predictions_sha256})
        outputs.write_files(
            {
                self.folder / OBJECTS: csv_text(objects, 3).encode(),
                self.scores: record_text(scores.model_dump(mode="json")),
            }
        )


def evaluate(
    subject: str,
    dataset: Dataset,
    params: Params,
    *,
    destination: Destination | None = None,
    name: str | None = None,
    data_name: str = "",
    on_training_data: bool = False,
    **flags: Any,
) -> Evaluation:
    """`subject` is a run folder, a baseline, a function, or a row that names one of the last two.

    `name` is what the tables are to call it.
    """
    dataset.check()
    method = open_method(subject, params)
    model = method if isinstance(method, TrainedModel) else None
    settings = evaluate_params(params, model.record.row if model else subject, **flags)
    manifest = dataset.manifest
    planned = Scores(
        format_version=FORMAT_VERSION,
        model=name or (model.record.name if model else params.row(subject).name or subject),
        variant=Variant(
            row=name or (model.record.row if model else subject),
            data=data_name,
            protocol=settings.protocol,
        ),
        origin=manifest.origin,
        source=manifest.parameters.source,
        data_digest=manifest.digest,
        protocol=_protocol(method, dataset, settings),
        seen_in_training=0,
        learning=None,
        code=identity_of(method, subject).get("code"),
    )
    if model:
        planned = _credited(planned, model, dataset)
        if not on_training_data:
            _check_unseen(model, dataset)
        _check_fit(model, dataset, settings)
    if destination is None:
        return _score_with_untrained(method, planned, dataset, settings, _forget)
    destination.check(planned)
    with outputs.replacing(destination.folder / PREDICTIONS) as partial_file:
        with predictions.keeping_in(partial_file) as keep:
            result = _score_with_untrained(method, planned, dataset, settings, keep)
        digest = file_digest(partial_file)
    destination.write(result, digest)
    return result


def _forecasts(method: Method) -> bool:
    if isinstance(method, TrainedModel):
        return method.family.forecast is not None
    return not isinstance(method, Tracker)


def _protocol(method: Method, dataset: Dataset, settings: EvaluateParams) -> Protocol:
    """It comes from the data and the settings, and is the same for every model."""
    size, fps = dataset.size, dataset.manifest.parameters.fps
    if settings.size not in (None, "{}x{}".format(*size)):
        raise SavippError(
            f"evaluate.size is {settings.size}. Prepare {dataset.folder} at that size."
        )
    if settings.protocol != "windows":
        if _forecasts(method):
            raise SavippError("Only trackers are scored on whole videos")
        return Protocol(size=size, fps=fps, whole=settings.protocol)
    if _forecasts(method):
        return Protocol(size=size, fps=fps, context=settings.context, horizons=settings.steps_ahead)
    objects = settings.objects or usual_objects(dataset)
    return Protocol(size=size, fps=fps, frames=settings.frames, objects=objects)


def _check_unseen(model: TrainedModel, dataset: Dataset) -> None:
    if seen := dataset.manifest.videos_among(model.record.data.seen):
        raise SavippError(
            f"{model.record.name} was trained on {some_of(seen)}, so its scores there would "
            "flatter it. Pass --on-training-data if that is what you want."
        )


def _check_fit(model: TrainedModel, dataset: Dataset, settings: EvaluateParams) -> None:
    if _forecasts(model):
        return
    fps = dataset.manifest.parameters.fps
    if dataset.size != model.size and not model.config.takes_any_size:
        raise SavippError(
            f"{_mismatch(model, dataset)} Prepare it with the model's --size and --fps."
        )
    if not (is_near_rate(fps, model.fps) or settings.any_rate):
        raise SavippError(
            f"{_mismatch(model, dataset)} Prepare it near the model's --fps, or pass --any-rate."
        )


def _mismatch(model: TrainedModel, dataset: Dataset) -> Message:
    return (
        f"The model was trained at {size_and_rate(model.size, model.fps)}, and {dataset.folder} is "
        f"{size_and_rate(dataset.size, dataset.manifest.parameters.fps)}."
    )


def _credited(planned: Scores, model: TrainedModel, dataset: Dataset) -> Scores:
    record = model.record
    is_native = (model.size, model.fps) == (dataset.size, dataset.manifest.parameters.fps)
    learning = Learning(
        weights_sha256=record.weights_sha256,
        training_digest=record.data.digest,
        steps=record.train.steps,
        first_loss=record.first_loss,
        last_loss=record.last_loss,
        untrained=None,
        checkpoint_step=model.checkpoint_step,
        trained_at=None if is_native else size_and_rate(model.size, model.fps),
        settings=record.settings(),
    )
    return planned.model_copy(
        update={
            "variant": planned.variant.trained_with(record.train),
            "seen_in_training": len(dataset.manifest.videos_among(record.data.seen)),
            "learning": learning,
        }
    )


def _score_with_untrained(
    method: Method,
    planned: Scores,
    dataset: Dataset,
    settings: EvaluateParams,
    keep: predictions.Keep,
) -> Evaluation:
    result = _score(method, planned, dataset, settings, keep)
    if not (isinstance(method, TrainedModel) and planned.learning and settings.untrained):
        return result
    untrained = _score(method.untrained(), planned, dataset, settings, _forget).scores.headline
    learning = planned.learning.model_copy(update={"untrained": untrained})
    return result._replace(scores=result.scores.model_copy(update={"learning": learning}))


def _score(
    method: Method,
    planned: Scores,
    dataset: Dataset,
    settings: EvaluateParams,
    keep: predictions.Keep,
) -> Evaluation:
    if isinstance(method, TrainedModel) and _forecasts(method):
        method = partial(method.forecast, classes=dataset.manifest.parameters.map_classes)
    elif isinstance(method, TrainedModel):
        method = method.tracker(free_slots=settings.protocol != "windows")
    if not isinstance(method, Tracker):
        forecast = score_forecaster(method, dataset, settings)
        return Evaluation(planned.model_copy(update={"forecast": forecast}), None)
    if settings.protocol != "windows":
        videos, objects = score_videos(method, dataset, settings, keep)
        return Evaluation(planned.model_copy(update={"videos": videos}), objects)
    assert planned.protocol and planned.protocol.objects
    windows = Windows(dataset, settings.frames, planned.protocol.objects)
    tracking, objects = score_tracker(method, windows, settings, keep)
    scored = len(objects.drop_duplicates(["video", "track"]))
    counts = {"tracks": dataset.manifest.total("tracks"), "tracks_scored": scored}
    tracking = tracking.model_copy(update=counts)
    return Evaluation(planned.model_copy(update={"tracking": tracking}), objects)


def _forget(*_: object) -> None:
    pass
