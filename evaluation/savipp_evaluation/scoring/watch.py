"""Scores and a picture of a few validation clips, for a run that is still training."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import UInt8

from savipp_core import pictures
from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError
from savipp_core.images import Image, resize
from savipp_core.progress import say
from savipp_evaluation.scoring.clips import Clip, Windows, usual_objects
from savipp_evaluation.scoring.forecasting import moments, score_moments
from savipp_evaluation.scoring.learned import tracker_of
from savipp_evaluation.scoring.params import EvaluateParams
from savipp_evaluation.scoring.scores import METRICS
from savipp_evaluation.scoring.trackers import Prediction
from savipp_evaluation.scoring.tracking import score_objects
from savipp_model.nn.config import ModelConfig
from savipp_model.nn.forecaster.config import ForecasterConfig
from savipp_model.nn.models import Weights
from savipp_model.runs.folder import RunRecord
from savipp_model.runs.trained import TrainedModel
from savipp_model.training.train import Watch
from savipp_model.training.validation import Preview

_COLUMNS, _WIDTH = 3, 320


def watch_on(
    dataset: Dataset, model: ModelConfig, params: EvaluateParams, clips: int
) -> Watch | None:
    """The clips are spread evenly over the dataset, and are the same each time."""
    watch = _of_forecasts if isinstance(model, ForecasterConfig) else _of_tracks
    try:
        return watch(dataset, params, clips) if clips else None
    except SavippError as error:
        say(f"There will be no validation scores: {error}")
        return None


def _of_tracks(dataset: Dataset, params: EvaluateParams, count: int) -> Watch:
    windows = Windows(dataset, params.frames, params.objects or usual_objects(dataset))
    clips = [windows[number] for number in _spread(len(windows), count)]

    def watch(record: RunRecord, weights: Weights) -> Preview:
        tracker = tracker_of(TrainedModel(record, weights), params.batch_size)
        starts = range(0, len(clips), params.batch_size)
        batches = (tracker.predict(clips[start:][: params.batch_size]) for start in starts)
        pairs = list(zip(clips, itertools.chain.from_iterable(batches), strict=True))
        objects = [each for pair in pairs for each in score_objects(*pair, tracker.conditional)]
        scores = pd.DataFrame(objects, columns=list(METRICS), dtype=float).mean().dropna()
        picture = pictures.grid([_strip(*pair) for pair in pairs])
        return Preview({str(name): value for name, value in scores.items()}, picture)

    return watch


def _of_forecasts(dataset: Dataset, params: EvaluateParams, count: int) -> Watch:
    horizon, classes = max(params.horizons), dataset.manifest.parameters.map_classes
    chosen = list(itertools.islice(moments(dataset, params.context, horizon, horizon), count))
    if not chosen:
        raise SavippError(f"No video has {params.context + horizon} class maps in a row")

    def watch(record: RunRecord, weights: Weights) -> Preview:
        model = TrainedModel(record, weights)
        said = [(model.forecast(past, horizon, classes), future) for *_, past, future in chosen]
        miou = score_moments(said, len(classes), params.horizons).miou
        rows = [[_sized(pictures.class_colours(maps[-1])) for maps in pair] for pair in said]
        return Preview({f"miou_at_{h}": value for h, value in miou.items()}, pictures.grid(rows))

    return watch


def _spread(length: int, count: int) -> Sequence[int]:
    return np.unique(np.linspace(0, length - 1, count).astype(int)).tolist()


def _strip(clip: Clip, prediction: Prediction) -> list[Image]:
    cells = []
    for time in _spread(len(clip.frames), _COLUMNS):
        cell = _sized(
            pictures.blend(clip.frames[time], pictures.mask_layer(prediction.masks[time]))
        )
        boxes = prediction.boxes
        cells.append(cell if boxes is None else pictures.draw_boxes(cell, boxes[time]))
    return cells


def _sized(image: Image) -> UInt8[np.ndarray, "rows columns 3"]:
    size = round(_WIDTH * image.shape[0] / image.shape[1]), _WIDTH
    return (pictures.enlarge if image.shape[1] < _WIDTH else resize)(image, size)
