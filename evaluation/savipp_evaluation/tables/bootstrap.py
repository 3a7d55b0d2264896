"""How sure a difference between two sets of runs is."""

from collections.abc import Sequence

import numpy as np

from savipp_evaluation.records.scores import TrackingScores

_RESAMPLES = 2000


def paired_difference(
    changed: Sequence[TrackingScores], clean: Sequence[TrackingScores], metric: str
) -> tuple[float, float, float]:
    """The difference of the means over seeds, and its 95 % interval.

    Segments are resampled, since objects in one segment are not independent, and both sides get
    the same resample. The spread between seeds is not in the interval.
    """
    segments = len(clean[0].counts_by_video[metric])
    resampled = np.random.default_rng(0).multinomial(
        segments, np.full(segments, 1 / segments), _RESAMPLES
    )
    weights = np.vstack([np.ones(segments), resampled])

    def mean(runs: Sequence[TrackingScores]) -> np.ndarray:
        sums = np.array([run.sums_by_video[metric] for run in runs]).T
        counts = np.array([run.counts_by_video[metric] for run in runs]).T
        with np.errstate(invalid="ignore"):
            return np.mean(weights @ sums / (weights @ counts), axis=1)

    differences = mean(changed) - mean(clean)
    low, high = np.nanpercentile(differences[1:], [2.5, 97.5])
    return float(differences[0]), float(low), float(high)
