"""How sure a difference between two sets of runs is."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from savipp_evaluation.tables.study import Run

_RESAMPLES, _AT_A_TIME = 2000, 50


def paired_difference(
    changed: Sequence[Run], clean: Sequence[Run], metric: str
) -> tuple[float, float, float]:
    """The difference of the means over seeds, and its 95 % interval.

    Segments are resampled, since objects in one segment are not independent, and both sides get
    the same resample. The spread between seeds is not in the interval.
    """
    sides = [np.array([run.by_video(metric) for run in runs]) for runs in (changed, clean)]
    segments, rng = sides[0].shape[-1], np.random.default_rng(0)

    def difference(weights: Float[np.ndarray, "resamples segments"]) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            means = [np.mean(s[:, 0] @ weights.T / (s[:, 1] @ weights.T), axis=0) for s in sides]
        return means[0] - means[1]

    resampled = [
        difference(rng.multinomial(segments, np.full(segments, 1 / segments), _AT_A_TIME))
        for _ in range(_RESAMPLES // _AT_A_TIME)
    ]
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return difference(np.ones((1, segments))).item(), float(low), float(high)
