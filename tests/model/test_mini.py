"""savipp_mini: the paper's method, and nothing besides."""

import jax
import numpy as np
import pytest

from savipp import load_model, open_dataset
from savipp_core.params import Params
from savipp_evaluation.scoring.evaluate import evaluate
from savipp_model.data.lidar_top import lidar_top
from savipp_model.families.savi.bilinear_decoder import _mixture, _product
from savipp_model.families.savi.positions import box_features, position_features
from savipp_model.families.slot_tracker import _depth_at
from savipp_model.runs.settings import load_settings
from tests.commands import run, savipp
from tests.model.relabelling import moved_by_later_boxes


def test_it_learns_to_track_unseen_streets_from_depth_alone(tmp_path):
    """Its untrained weights are far worse than box copy, so the margin is learned."""
    savipp(
        "simulate", "--out", tmp_path, "--training-scenes=200", "--validation-scenes=40", "--masks"
    )
    for split in ("training", "validation"):
        savipp("prepare", "waymo", tmp_path / split, "--out", tmp_path / split[:3], "--size=64x96")
    run(
        "savipp",
        "train",
        tmp_path / "tra",
        "--out",
        tmp_path / "run",
        "--model=savipp_mini",
        "--steps=1200",
        XLA_FLAGS="",  # compiled as users have it
    )
    data = open_dataset(tmp_path / "val")
    scores, copied = (
        evaluate(subject, data, Params(), objects=6, untrained=True).scores
        for subject in (str(tmp_path / "run"), "box_copy")
    )
    ours, untrained, copied = scores.headline, scores.learning.untrained, copied.headline
    assert ours["com"] < 0.8 * copied["com"]
    assert ours["box_miou"] > copied["box_miou"] + 5
    assert ours["mask_iou"] > copied["mask_iou"] > 5 * untrained["mask_iou"]

    # The simulator's highest beam is 2.5 degrees up, which is row 27 of 64 for far things.
    tracks = load_model(tmp_path / "run").track(data[0].frames, data[0].boxes[0, :3])
    assert tracks.masks.shape == tracks.depth.shape == (10, 64, 96)
    assert not tracks.masks[:, :24].any()
    assert not tracks.depth[:, :24].any()


def test_later_boxes_move_no_weight_outside_the_readout(streets):
    dataset, varied = open_dataset(streets / "training"), Params().varied({"model.lidar_top": 0.4})
    settings = load_settings(varied, "savipp_mini", warmup_steps=0, batch_size=2)
    assert not settings.model.anchored
    moved, report = moved_by_later_boxes(dataset, settings, lambda b: np.roll(b, 1, axis=2) / 2)
    assert report.losses.terms.keys() == {"depth", "boxes"}
    assert moved == {"readout"}


def test_the_lidars_top_is_measured_from_the_returns(streets):
    """The top beam rises by 0.044 rad, and the camera's focal length is 2045 in 1280 rows."""
    far = (633 - 2045 * np.tan(0.044)) / 1280
    assert far - 0.03 < lidar_top(open_dataset(streets / "training")) <= far


def test_a_boxs_fourier_features_are_the_mean_of_its_positions():
    box = np.array([[[0.25, 0.1, 0.5, 0.7], [0, 0, 0, 0]]], np.float32)
    inside = np.asarray(position_features(400, 400, 8, 0), float)[100:200, 40:280]
    features = np.asarray(box_features(box, 8))[0]
    np.testing.assert_allclose(features[0, 6:], inside.mean(axis=(0, 1))[2:], atol=2e-4)
    assert not features[1].any()


@pytest.mark.parametrize(
    ("ours", "plain", "shapes"),
    [
        (
            lambda a, b: _mixture(a, [b[:2], b[2:]]),
            lambda a, b: (jax.nn.softmax(a, 0) * b).sum(0),
            [(3, 4, 5)] * 2,
        ),
        (
            lambda a, b: _product(a, np.eye(6, 2), b),
            lambda a, b: a @ jax.numpy.hstack([np.eye(6, 2), b]).T,
            [(3, 4, 5), (6, 3)],
        ),
    ],
    ids=["mixture", "product"],
)
def test_the_decoders_own_gradients_are_jaxs(ours, plain, shapes):
    given = [np.random.default_rng(n).standard_normal(s, np.float32) for n, s in enumerate(shapes)]
    found, expected = (
        jax.value_and_grad(lambda a, b, f=f: jax.numpy.sin(f(a, b)).sum(), (0, 1))(*given)
        for f in (ours, plain)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), found, expected)


def test_enlarged_depth_is_not_blended_with_unknown_rows():
    enlarged = _depth_at(np.float32([[0, 0], [40, 40]]), (4, 4))
    assert enlarged[:, 0].tolist() == [0, 0, 40, 40]
