import itertools
from collections import Counter
from fractions import Fraction
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from savipp_evaluation.scoring import metrics


def test_box_scores_on_paper():
    """One object in a 3x4 frame, whose diagonal is 5, over four frames."""
    box, none = [0, 0, 2 / 3, 0.5], [0, 0, 0, 0]  # its centre is (1, 1)
    truth = np.array([[box], [box], [none], [none]])
    predicted = np.array([[[0, 0, 1 / 3, 0.5]], [none], [box], [none]])
    masks, has_return = np.zeros((4, 3, 4), int), np.ones((4, 3, 4), bool)
    masks[0, :2, 2:] = 1
    has_return[0, :, 3] = False  # which leaves a centroid of (1, 2.5)
    com, overlap, recall = metrics.box_scores(masks, predicted, truth, has_return)
    assert (com[0], overlap[0], recall[0]) == pytest.approx((1.5 / 5, 0.5 / 3, 0.5))


@given(st.integers(0, 2**32 - 1), st.integers(1, 4), st.integers(1, 5))
def test_matching_agrees_with_brute_force(seed, objects, slots):
    rng = np.random.default_rng(seed)
    masks, has_return = rng.integers(slots, size=(3, 3, 4)), rng.random((3, 3, 4)) < 0.7
    corner = rng.random((3, objects, 2)) / 2
    truth = np.concatenate([corner, corner + 0.3], axis=-1)
    truth[1:] *= rng.random((2, objects, 1)) < 0.7

    def cost(track, slot):
        distances = []
        for t in np.flatnonzero(truth[:, track].any(axis=1)):
            pixels = np.argwhere((masks[t] == slot) & has_return[t]) + 0.5
            centre = (truth[t, track, :2] + 0.15) * [3, 4]
            distances.append(np.linalg.norm(pixels.mean(axis=0) - centre) / 5 if len(pixels) else 1)
        return np.mean(distances)

    costs = [[cost(track, slot) for slot in range(max(slots, objects))] for track in range(objects)]
    best = min(
        sum(row[slot] for row, slot in zip(costs, chosen, strict=True))
        for chosen in itertools.permutations(range(len(costs[0])), objects)
    )
    assert metrics.matched_com(masks, truth, has_return).sum() == pytest.approx(best)


def test_degenerate_masks():
    ones = np.ones((2, 3, 3), int)
    assert metrics.foreground_ari(ones, 4 * ones) == 1
    assert np.isnan(metrics.foreground_ari(0 * ones, ones))


def test_a_whole_video_of_pixels_does_not_overflow():
    """Counts of pairs pass 64 bits from about 100,000 pixels."""
    rng = np.random.default_rng(0)
    true = rng.integers(3, size=24 * 128 * 128, dtype=np.uint8)
    predicted = np.where(rng.random(len(true)) < 0.8, true, 200).astype(np.uint8)
    a, b = true.tolist(), predicted.tolist()
    both, rows, columns = (
        sum(comb(n, 2) for n in Counter(x).values()) for x in (zip(a, b, strict=True), a, b)
    )
    expected = Fraction(rows * columns, comb(len(a), 2))
    assert metrics.adjusted_rand_index(true, predicted) == float(
        (both - expected) / (Fraction(rows + columns, 2) - expected)
    )
