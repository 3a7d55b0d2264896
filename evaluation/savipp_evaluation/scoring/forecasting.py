"""Scoring forecasts of class maps, and the forecasters that learn nothing."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
from jaxtyping import UInt8

from savipp_core import shard
from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError
from savipp_core.progress import progress
from savipp_core.registry import Registry
from savipp_evaluation.scoring.baselines import optical_flow
from savipp_evaluation.scoring.params import EvaluateParams
from savipp_evaluation.scoring.scores import ForecastScores
from savipp_model.data.windows import window_starts

Maps = UInt8[np.ndarray, "time height width"]
Forecast = Callable[[Maps, int], Maps]  # from the past maps and a horizon, to each future map


def copy_last(past: Maps, horizon: int) -> Maps:
    return np.broadcast_to(past[-1], (horizon, *past.shape[1:]))


def flow_warp(past: Maps, horizon: int) -> Maps:
    """Carry the last map on along the optical flow between the last two."""
    if len(past) < 2:
        raise SavippError("flow_warp needs a context of 2 maps or more")
    height, width = past.shape[1:]
    # Steps of 97 spread any set of class numbers over the grey levels.
    back = cv2.resize(optical_flow(past[-1] * 97, past[-2] * 97), (width, height))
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


def score_forecaster(
    forecast: Forecast, dataset: Dataset, params: EvaluateParams
) -> ForecastScores:
    """One confusion matrix a horizon, pooled over every moment that has a map that far ahead."""
    names, horizons = dataset.manifest.parameters.map_classes, sorted(set(params.horizons))
    size = len(names) + 1  # the last row and column are for "no class"
    confusion = np.zeros((len(horizons), size, size), np.int64)
    with progress("Evaluating", len(dataset)) as bar:
        for done, _, past, future in moments(dataset, params.context, horizons[0], horizons[-1]):
            predicted = forecast(past, horizons[-1])
            for counts, horizon in zip(confusion, horizons, strict=True):
                if horizon <= len(future):
                    true, said = np.minimum(
                        [future[horizon - 1], predicted[horizon - 1]], size - 1
                    ).astype(int)
                    counts += np.bincount((true * size + said).ravel(), minlength=size**2).reshape(
                        size, size
                    )
            bar.update(done)
    confusion = confusion[:, :-1]  # pixels whose true class is unknown are not scored
    if not confusion[-1].any():
        needed = params.context + horizons[-1]
        raise SavippError(f"No video in {dataset.folder} has {needed} class maps in a row")
    return ForecastScores(
        classes=names,
        truth=dataset.manifest.parameters.truth,
        miou={h: _mean_iou(counts) for h, counts in zip(horizons, confusion, strict=True)},
        confusion=dict(zip(horizons, confusion.tolist(), strict=True)),
    )


def moments(
    dataset: Dataset, context: int, least: int, most: int
) -> Iterator[tuple[int, int, Maps, Maps]]:
    """Each video's number, a start in it, the past maps, and from `least` to `most` future ones."""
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
    """Over the classes that occur in the truth or in the forecast."""
    shared = np.diagonal(confusion)
    union = confusion.sum(axis=1) + confusion.sum(axis=0)[:-1] - shared
    return round(100 * float(np.mean(shared[union > 0] / union[union > 0])), 4)
