"""A forecaster's best and worst clips, beside those of the other rows."""

import functools
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from savipp_core import pictures
from savipp_core.dataset import Dataset
from savipp_core.shard import IGNORED, ClassMaps
from savipp_evaluation.report import glossary
from savipp_evaluation.report.run_files import RunFiles
from savipp_evaluation.report.showcase import MODELS_RUN, Layer, Pane, Showcase, picks
from savipp_evaluation.scoring.forecasting import FORECASTERS, Forecast, moments
from savipp_evaluation.scoring.scores import Protocol
from savipp_evaluation.tables.study import Run
from savipp_model.runs.trained import TrainedModel

_VIDEOS_RANKED = 60
_RIGHT_AND_WRONG = np.array([(0, 0, 0, 255), (255, 255, 255, 255)], np.uint8)


def forecast_runs(files: RunFiles, compared: Sequence[str]) -> list[Run]:
    """Returns the runs that the player can show, the featured one first."""
    runs = files.comparable(compared)
    trained = [run for run in runs if run is files.featured or files.training(run)]
    baselines = [run for run in runs if glossary.baseline_of(run, files.params) in FORECASTERS]
    return [*trained[:MODELS_RUN], *(run for run in baselines if not run.scores.learning)]


def forecast_clips(
    runs: Sequence[Run], files: RunFiles, dataset: Dataset, protocol: Protocol
) -> Iterator[Showcase]:
    """Frame 0 is the last map seen."""
    assert protocol.horizons and protocol.context
    horizon, classes = max(protocol.horizons), dataset.manifest.parameters.map_classes
    featured, *others = (
        functools.partial(method.forecast, classes=classes)
        if isinstance(method, TrainedModel)
        else cast(Forecast, method)
        for method in map(files.method, runs)
    )
    ranked = {}  # one clip a video
    for position, start, past, future in moments(dataset, protocol.context, horizon, horizon):
        if position not in ranked:
            said = featured(past, horizon)
            error = _wrong(future, said)[-1].mean()
            ranked[position] = error, position, start + protocol.context - 1, past, future, said
        if len(ranked) == _VIDEOS_RANKED:
            break
    from_best = sorted(ranked.values(), key=lambda entry: entry[0])
    for rank, place in picks(len(from_best)):
        _, position, start, past, future, said = from_best[place]
        truth = np.concatenate([past[-1:], future])
        forecasts = [said, *(forecast(past, horizon) for forecast in others)]
        panes = [_pane(truth, np.concatenate([past[-1:], each])) for each in forecasts]
        frames, name = pictures.class_colours(truth), dataset[position].name
        yield Showcase(rank, name, start, frames, Pane({}, [""]), panes)


def _wrong(truth: ClassMaps, said: ClassMaps) -> np.ndarray:
    return (truth != said) & (truth != IGNORED)


def _pane(truth: ClassMaps, said: ClassMaps) -> Pane:
    wrong, colours = _wrong(truth, said), pictures.class_colours(np.arange(256, dtype=np.uint8))
    layers = {
        "Forecast": Layer(said, np.pad(colours, ((0, 0), (0, 1)), constant_values=255)),
        "Errors": Layer(wrong.astype(np.uint8), _RIGHT_AND_WRONG),
    }
    shares = [f"{100 * each.mean():.1f} % of pixels are wrong" for each in wrong[1:]]
    return Pane(layers, ["The last map that it saw", *shares])
