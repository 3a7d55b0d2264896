"""Our metrics against the official SAVi code's and the DAVIS toolkit's."""

import numpy as np
import pytest

from savipp_evaluation.scoring.metrics import adjusted_rand_index, foreground_ari, mask_iou
from tests.shared_data import GOLDEN


@pytest.mark.parametrize(("suffix", "first"), [("", 0), ("_skip_first", 1)])
def test_ari(suffix, first):
    golden = np.load(GOLDEN / "metrics_ari.npz")
    for case in {key.split("/")[0] for key in golden}:
        arrays = (golden[f"{case}/{name}"][:, first:] for name in ("true", "pred", "valid"))
        for video, (true, predicted, valid) in enumerate(zip(*arrays, strict=True)):
            true, predicted = true[valid > 0], predicted[valid > 0]
            assert adjusted_rand_index(true, predicted) == pytest.approx(
                golden[f"{case}/ari{suffix}"][video], abs=2e-6
            ), case
            # The official code gives 1 for no foreground, where we leave the clip out.
            ours = foreground_ari(true, predicted) if true.any() else 1
            assert ours == pytest.approx(golden[f"{case}/fg_ari{suffix}"][video], abs=2e-6), case


def test_mask_iou():
    golden = np.load(GOLDEN / "metrics_davis_iou.npz")
    for true, predicted, expected in zip(
        golden["true"], golden["pred"], golden["iou"], strict=True
    ):
        np.testing.assert_allclose(mask_iou(true, predicted, len(expected)), expected, atol=1e-6)
