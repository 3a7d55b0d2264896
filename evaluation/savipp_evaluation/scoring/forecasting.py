"""Scoring forecasts of class maps, and the forecasters that learn nothing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from savipp_core import shard
from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError
from savipp_core.progress import progress
from savipp_core.registry import Registry
from savipp_core.shard import ClassMaps
from savipp_evaluation.scoring.params import EvaluateParams
from savipp_evaluation.scoring.scores import ForecastScores
from savipp_evaluation.scoring.threads import in_threads
from savipp_model.data.flow import GREY_STEP, optical_flow
from savipp_model.data.windows import window_starts

Forecast = Callable[
    [ClassMaps, int], ClassMaps
]  # from the past maps and a horizon, to each future map


def copy_last(past: ClassMaps, horizon: int) -> ClassMaps:
    return np.broadcast_to(past[-1], (horizon, *past.shape[1:]))


def flow_warp(past: ClassMaps, horizon: int) -> ClassMaps:
    """Carries the last map on along the optical flow between the last two."""
    if len(past) < 2:
        raise SavippError("flow_warp needs a context of 2 maps or more")
    height, width = past.shape[1:]
    back = cv2.resize(optical_flow(past[-1] * GREY_STEP, past[-2] * GREY_STEP), (width, height))
    back = back[..., ::-1] * np.array([width, height], np.float32)
    source = np.indices((height, width), np.float32)[::-1].transpose(1, 2, 0).copy()

    def sample(image: np.ndarray, method: int) -> np.ndarray:
        return cv2.remap(
            image, source[..., 0], source[..., 1], method, borderMode=cv2.BORDER_REPLICATE
        )

    future = []
    for _ in range(horizon):
        source += sample(back, cv2.INTER_LINEAR)
        future.append(sample(past[-1], cv2.INTER_NEAREST))
    return np.array(future)


FORECASTERS: Registry[str, Forecast] = {"copy_last": copy_last, "flow_warp": flow_warp}


class Confusions(NamedTuple):
    counts: dict[int, list[list[int]]]  # by horizon
    miou: dict[int, float]  # at the horizons that any moment reached


def score_forecaster(
    forecast: Forecast, dataset: Dataset, params: EvaluateParams
) -> ForecastScores:
    """Pools the scores over every moment that has a map that far ahead."""
    names = dataset.manifest.parameters.map_classes
    least, most = min(params.horizons), max(params.horizons)

    def forecasts() -> Iterator[tuple[ClassMaps, ClassMaps]]:
        each = moments(dataset, params.context, least, most)
        with progress("Evaluating", len(dataset)) as bar:
            for said, (done, *_, future) in in_threads(
                lambda moment: (forecast(moment[2], most), moment), each, params.workers
            ):
                yield said, future
                bar.update(done)

    confusions = score_moments(forecasts(), len(names), params.horizons)
    if most not in confusions.miou:
        needed = params.context + most
        raise SavippError(f"No video in {dataset.folder} has {needed} class maps in a row")
    truth = dataset.manifest.parameters.truth
    return ForecastScores(
        classes=names, truth=truth, miou=confusions.miou, confusion=confusions.counts
    )


def score_moments(
    said_and_true: Iterable[tuple[ClassMaps, ClassMaps]], classes: int, horizons: Sequence[int]
) -> Confusions:
    size = classes + 1  # the last row and column are for "no class"
    counts = {horizon: np.zeros(size**2, np.int64) for horizon in sorted(horizons)}
    for said, true in said_and_true:
        for horizon in (horizon for horizon in counts if horizon <= len(true)):
            row, column = np.minimum([true[horizon - 1], said[horizon - 1]], classes)
            counts[horizon] += np.bincount((row * np.uint16(size) + column).ravel(), None, size**2)
    # Pixels whose true class is unknown are not scored.
    known = {horizon: each.reshape(size, size)[:-1] for horizon, each in counts.items()}
    return Confusions(
        {horizon: each.tolist() for horizon, each in known.items()},
        {horizon: _mean_iou(each) for horizon, each in known.items() if each.any()},
    )


def moments(
    dataset: Dataset, context: int, least: int, most: int
) -> Iterator[tuple[int, int, ClassMaps, ClassMaps]]:
    """Yields each video's number, a start in it, the past maps, and from `least` to `most` future
    ones."""
    for done, video in enumerate(dataset if dataset.manifest.parameters.map_classes else ()):
        ticks, masked = video.index.ticks, video.index.masked
        for start in window_starts(ticks, masked, context + least, 1):
            window = slice(start, start + context + most)
            unbroken = masked[window] & (
                ticks[window] - ticks[start] == np.arange(len(ticks[window]))
            )
            maps = shard.stack(
                video.read(start, start + int(np.cumprod(unbroken).sum())), "class_map"
            )
            yield done, start, maps[:context], maps[context:]


def _mean_iou(confusion: np.ndarray) -> float:
    """Averages over the classes that occur in the truth or in the forecast."""
    shared = np.diagonal(confusion)
    union = confusion.sum(axis=1) + confusion.sum(axis=0)[:-1] - shared
    return round(100 * float(np.mean(shared[union > 0] / union[union > 0])), 4)
