"""A forecaster's best and worst clips, beside the baselines."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from savipp_core import pictures
from savipp_core.dataset import Dataset
from savipp_core.shard import IGNORED, ClassMaps
from savipp_evaluation.report.rows import ReportRow
from savipp_evaluation.report.showcase import Pane, Showcase, picks
from savipp_evaluation.scoring.forecasting import FORECASTERS, Forecast, moments
from savipp_evaluation.scoring.scores import Protocol
from savipp_model.runs.trained import TrainedModel

_VIDEOS_RANKED = 60


def forecast_clips(
    model: TrainedModel, rows: Sequence[ReportRow], dataset: Dataset, protocol: Protocol
) -> Iterator[Showcase]:
    """The first row is the model's, and the others baselines. Frame 0 is the last map seen."""
    assert protocol.horizons and protocol.context
    horizon, classes = max(protocol.horizons), dataset.manifest.parameters.map_classes
    learned = functools.partial(model.forecast, classes=classes)
    methods: list[Forecast] = [learned, *(FORECASTERS[row.scores.variant.row] for row in rows[1:])]
    ranked = {}  # one clip a video
    for position, start, past, future in moments(dataset, protocol.context, horizon, horizon):
        if position not in ranked:
            error = _wrong(future, learned(past, horizon))[-1].mean()
            ranked[position] = error, position, start + protocol.context - 1, past, future
        if len(ranked) == _VIDEOS_RANKED:
            break
    from_best = sorted(ranked.values(), key=lambda entry: entry[0])
    for rank, place in picks(len(from_best)):
        _, position, start, past, future = from_best[place]
        truth = np.concatenate([past[-1:], future])
        panes = [_pane(truth, np.concatenate([past[-1:], f(past, horizon)])) for f in methods]
        name = dataset[position].name
        yield Showcase(rank, name, start, pictures.class_colours(truth), Pane({}), panes)


def _wrong(truth: ClassMaps, said: ClassMaps) -> np.ndarray:
    return (truth != said) & (truth != IGNORED)


def _pane(truth: ClassMaps, said: ClassMaps) -> Pane:
    wrong, opaque = _wrong(truth, said), np.full((*truth.shape, 1), 255, np.uint8)
    layers = {
        "Forecast": np.concatenate([pictures.class_colours(said), opaque], axis=-1),
        "Difference": np.concatenate([wrong[..., None].repeat(3, -1) * opaque, opaque], axis=-1),
    }
    return Pane(layers, None, f"{100 * wrong[-1].mean():.1f} % wrong at {len(truth) - 1} frames")
