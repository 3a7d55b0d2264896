import jax
import numpy as np
import pytest

from savipp_model.nn.forecaster import motion, warping
from savipp_model.nn.forecaster.config import ForecasterConfig
from savipp_model.nn.models import Architecture

ARCHITECTURE = Architecture(ForecasterConfig(classes=5, stride=2, width=8))


def sliding_blobs(down=0, across=1):
    blobs = (
        np.random.default_rng(0).integers(5, size=(4, 6), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
    )
    return np.array([[np.roll(blobs, (t * down, t * across), (0, 1)) for t in range(4)]])


@pytest.fixture(scope="module")
def random_model():
    rng, shapes = np.random.default_rng(1), ARCHITECTURE.weight_shapes()
    return ARCHITECTURE.with_weights(
        {name: 0.3 * rng.standard_normal(w.shape, np.float32) for name, w in shapes.items()}
    )


def test_a_forecast_is_the_likeliest_class_of_every_pixel(random_model, monkeypatch):
    monkeypatch.setattr(warping, "_AT_ONCE", 100)
    past = sliding_blobs()
    past[..., 8:12, :20] = 255  # ignored
    found, scores = jax.jit(lambda past: (random_model(past, 3), random_model.scores(past, 3)))(
        past
    )
    assert (scores.max(axis=2) < 0.5).sum() > 200  # more than one part
    assert (found == scores.argmax(axis=2)).all()


def test_reordering_the_classes_only_reorders_the_output(random_model):
    scores = jax.jit(lambda past: random_model.scores(past, 3))
    past, numbers = sliding_blobs(), np.uint8([3, 0, 4, 1, 2])
    original = scores(past)
    np.testing.assert_allclose(scores(numbers[past])[:, :, numbers], original, atol=1e-4)
    assert np.mean(original.argmax(axis=2) != past[:, -1:]) > 0.05


def test_untrained_it_copies_the_last_map_to_any_horizon():
    model, past = ARCHITECTURE.with_weights(ARCHITECTURE.initial_weights(0)), sliding_blobs()
    assert (jax.jit(lambda past: model(past, 25))(past) == past[:, -1:]).all()


def test_measured_motion_is_the_true_one():
    velocity, _ = jax.jit(motion.measure)(jax.nn.one_hot(sliding_blobs(-1, 1), 5, axis=2))
    assert np.median(velocity[0, 2], axis=(1, 2)) == pytest.approx([-1, 1], abs=0.25)
