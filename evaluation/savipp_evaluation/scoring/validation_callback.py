"""Scores and a picture of a few validation clips, for a run that is still training."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from jaxtyping import UInt8

from savipp_core import pictures
from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError
from savipp_core.images import Image, resize
from savipp_core.progress import say
from savipp_evaluation.scoring.clips import Window, Windows, usual_objects
from savipp_evaluation.scoring.forecasting import moments, score_moments
from savipp_evaluation.scoring.params import EvaluateParams
from savipp_evaluation.scoring.scores import METRICS
from savipp_evaluation.scoring.tracking import score_objects
from savipp_model.interface import Tracks
from savipp_model.runs.settings import Settings
from savipp_model.runs.trained import TrainedModel
from savipp_model.training.train import ValidationCallback
from savipp_model.training.validation import Preview

_COLUMNS, _WIDTH = 3, 320


def validation_callback(
    dataset: Dataset, settings: Settings, params: EvaluateParams, clips: int
) -> ValidationCallback | None:
    """The clips are spread evenly over the dataset, and are the same each time."""
    if not clips:
        return None
    try:
        preview = (_of_forecasts if settings.family.forecast else _of_tracks)(
            dataset, params, clips
        )
    except SavippError as error:
        say(f"There will be no validation scores: {error}")
        return None
    return lambda record, weights: preview(
        TrainedModel(record, settings.family, settings.model, weights)
    )


def _of_tracks(
    dataset: Dataset, params: EvaluateParams, count: int
) -> Callable[[TrainedModel], Preview]:
    windows = Windows(dataset, params.frames, params.objects or usual_objects(dataset))
    clips = [windows[number] for number in _spread(len(windows), count)]

    def preview(model: TrainedModel) -> Preview:
        tracker, given = model.tracker(), [clip.given for clip in clips]
        starts = range(0, len(clips), params.batch_size)
        batches = (tracker.track_batch(given[start:][: params.batch_size]) for start in starts)
        pairs = list(zip(clips, itertools.chain.from_iterable(batches), strict=True))
        objects = [each for pair in pairs for each in score_objects(*pair, tracker.conditional)]
        scores = pd.DataFrame(objects, columns=list(METRICS), dtype=float).mean().dropna()
        picture = pictures.grid([_strip(*pair) for pair in pairs])
        return Preview({str(name): value for name, value in scores.items()}, picture)

    return preview


def _of_forecasts(
    dataset: Dataset, params: EvaluateParams, count: int
) -> Callable[[TrainedModel], Preview]:
    horizon, classes = max(params.horizons), dataset.manifest.parameters.map_classes
    chosen = list(itertools.islice(moments(dataset, params.context, horizon, horizon), count))
    if not chosen:
        raise SavippError(f"No video has {params.context + horizon} class maps in a row")

    def preview(model: TrainedModel) -> Preview:
        said = [(model.forecast(past, horizon, classes), future) for *_, past, future in chosen]
        miou = score_moments(said, len(classes), params.horizons).miou
        rows = [[_sized(pictures.class_colours(maps[-1])) for maps in pair] for pair in said]
        return Preview({f"miou_at_{h}": value for h, value in miou.items()}, pictures.grid(rows))

    return preview


def _spread(length: int, count: int) -> Sequence[int]:
    return np.unique(np.linspace(0, length - 1, count).astype(int)).tolist()


def _strip(clip: Window, prediction: Tracks) -> list[Image]:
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
