"""How sure a difference between two sets of runs is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import stdtrit

from savipp_evaluation.tables.study import Run


class Difference(NamedTuple):
    difference: float
    low: float = np.nan
    high: float = np.nan


def paired_difference(changed: Sequence[Run], clean: Sequence[Run], metric: str) -> Difference:
    """Returns the mean difference between runs of the same seed, and its 95 % interval.

    Two things are samples: the seeds, and the segments (objects in one segment are not
    independent). Their variances are added, the segments' by the jackknife, and the interval is
    Student's for the fewer of the two. With a single seed or segment there is none.
    """
    sides = np.array([[run.by_video(metric) for run in runs] for runs in (changed, clean)])
    sides = sides[..., sides[:, :, 1].any(axis=(0, 1))]  # the segments that have a score
    totals = sides.sum(axis=-1, keepdims=True)

    def differences(
        figures: Float[np.ndarray, "side seeds sum_and_count samples"],
    ) -> Float[np.ndarray, "seeds samples"]:
        with np.errstate(invalid="ignore", divide="ignore"):
            means = figures[:, :, 0] / figures[:, :, 1]
        return means[0] - means[1]

    by_seed = differences(totals)[:, 0]
    mean, seeds, segments = float(by_seed.mean()), len(by_seed), sides.shape[-1]
    if min(seeds, segments) < 2:
        return Difference(mean)
    each_left_out = differences(totals - sides).mean(axis=0)
    variance = by_seed.var(ddof=1) / seeds + (segments - 1) * each_left_out.var()
    reach = float(stdtrit(min(seeds, segments) - 1, 0.975) * np.sqrt(variance))
    return Difference(mean, mean - reach, mean + reach)
