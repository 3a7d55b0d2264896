import jax
import numpy as np
import pytest

from savipp_core.label_maps import CLASS_SETS
from savipp_model.data.params import ClipParams
from savipp_model.families.forecaster.class_order import reordered
from savipp_model.families.forecaster.config import ForecasterConfig
from savipp_model.families.forecaster.forecast import forecast_maps
from savipp_model.families.forecaster.layered import UNKNOWN, Example
from savipp_model.families.forecaster.measuring import classes_by_size, measure_layers
from savipp_model.families.forecaster.sway import swayed
from savipp_model.families.registry import PRESETS
from savipp_model.interface import TrainedNetwork
from savipp_model.layers.architecture import Architecture

CONFIG = ForecasterConfig(stride=2, width=8, layers=4)
ARCHITECTURE = Architecture(CONFIG)
UNTRAINED = ARCHITECTURE.initial_weights(0)


def street(times):
    """Sky over road. Two squares of one size pass each other, at 1 and at 2 pixels a frame."""
    maps = np.zeros((len(times), 64, 96), np.uint8)
    maps[:, 32:] = 1
    for frame, time in zip(maps, times, strict=True):
        frame[6:22, 10 + time : 26 + time] = 2
        frame[40:56, 70 - 2 * time : 86 - 2 * time] = 3
    return maps


def forecast(past, horizon, weights=UNTRAINED):
    network = TrainedNetwork(ARCHITECTURE, weights, (64, 96), ClipParams())
    return forecast_maps(network, past, horizon, tuple("abcde"))


def test_untrained_each_class_keeps_its_own_motion_and_leaves_no_trail():
    """Both head for the middle, so they are taken to recede, by 0.0175 and 0.039 a frame. Their
    steps of 1 and 2 pixels shrink by 1.5 times that, for each of 3, 4, 5 and 6 frames."""
    said = forecast(street(range(4)), 4)[-1]
    for square, centre in ((2, (13.5, 20.5 + 3.53)), (3, (47.5, 71.5 - 5.89))):
        pixels = np.argwhere(said == square)
        assert pixels.mean(axis=0) == pytest.approx(centre, abs=0.5)
        assert len(pixels) == pytest.approx(16 * 16, rel=0.1)


def test_untrained_it_expects_a_nod_to_end_and_a_turn_to_go_on():
    """Of a pitch of a pixel a frame, 0.7 + 0.49 + ... is to come: 2.2 pixels in 8 frames."""
    blobs = np.random.default_rng(0).integers(4, size=(12, 16), dtype=np.uint8)
    wide = blobs.repeat(8, axis=0).repeat(8, axis=1)
    seen = np.lib.stride_tricks.sliding_window_view(wide, (64, 96))
    for past, futures, expected in ((seen[:4, 0], seen[3:, 0], 2), (seen[0, :4], seen[0, 3:], 8)):
        agreement = np.mean(forecast(past.copy(), 8)[-1] == futures, axis=(1, 2))
        assert agreement.argmax() == pytest.approx(expected, abs=1)


def test_sway_shifts_whole_maps_smoothly_and_within_its_reach():
    maps = np.zeros((14, 100, 100), np.uint8)
    maps[:, 50, 50] = 1
    rngs = map(np.random.default_rng, range(50))
    shifts = np.array([np.argwhere(swayed(maps, 0.05, rng))[:, 1:] - 50 for rng in rngs])
    assert np.abs(shifts).max(axis=(0, 1)) == pytest.approx([5, 14], abs=1)
    assert np.abs(np.diff(shifts, axis=1)).max() <= 4


def test_a_still_scene_stays_to_any_horizon_and_ignored_pixels_get_a_class():
    still = street([0] * 4)
    past = still.copy()
    past[:, 60:, :4] = 255
    assert np.mean(forecast(past, 40) != still[-1]) < 0.004  # the squares' corners
    assert (forecast(np.full_like(past, 255), 2) == 255).all()


def test_a_larger_map_gives_the_same_forecast_at_its_size():
    past = street(range(4))
    large = forecast(past.repeat(10, axis=1).repeat(10, axis=2), 3)
    assert np.mean(large[:, 5::10, 5::10] != forecast(past, 3)) < 0.01


def test_by_default_the_work_of_a_step_does_not_grow_with_the_maps():
    preset = PRESETS["forecaster"].model
    assert [preset.for_height(h, h).stride for h in (8, 48, 360, 1024)] == [1, 1, 6, 17]
    assert preset.for_height(720, 360).stride == 12


def test_reordering_the_classes_only_reorders_the_output():
    rng, past, numbers = np.random.default_rng(1), street(range(4)), np.uint8([3, 0, 4, 1, 2])
    weights = {name: rng.standard_normal(w.shape, np.float32) / 3 for name, w in UNTRAINED.items()}
    original = forecast(past, 3, weights)
    np.testing.assert_array_equal(forecast(numbers[past], 3, weights), numbers[original])
    assert (original != forecast(past, 3)).any()


def test_the_loss_is_least_for_the_true_future_and_skips_what_is_unknown():
    past = street(range(4))
    classes = classes_by_size(past[-1])
    layers = measure_layers(past, classes, CONFIG, 5)
    futures = [np.argsort(classes)[street(times)[:, 1::2, 1::2]] for times in ([4, 5, 6], [3] * 3)]
    truths = np.uint8([*futures, np.full_like(futures[0], UNKNOWN)])
    batch = Example(jax.tree.map(lambda x: np.stack([x] * 3), layers), truths)
    losses = jax.jit(lambda batch: ARCHITECTURE.with_weights(UNTRAINED).losses(batch, None))
    true, still, unknown = losses(batch).terms["classes"]
    assert 0 < true < still / 2
    assert unknown == pytest.approx(0)


def test_the_supplements_reorderings():
    names = CLASS_SETS["bdd100k"].names
    first, second = ([names[i] for i in reordered(names, order)] for order in ("first", "second"))
    assert sorted(first) == sorted(second) == sorted(names)
    # The places that the supplement's text gives, counted from 1.
    assert [
        first.index(n) + 1 for n in ("road", "car", "sidewalk", "rider", "person", "motorcycle")
    ] == [5, 16, 9, 17, 11, 19]
    assert [second.index(n) + 1 for n in ("rider", "person", "motorcycle", "road")] == [
        5,
        13,
        11,
        8,
    ]
