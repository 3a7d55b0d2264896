import numpy as np
import optax

from savipp_model.training.muon import scale_by_muon


def test_matrices_move_along_their_singular_vectors_and_vectors_as_in_adam():
    rng = np.random.default_rng(0)
    shapes = {"tall/kernel": (40, 16), "wide/kernel": (12, 100), "bias": (16,)}
    gradients = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    muon, adam = scale_by_muon(), optax.scale_by_adam(0.9, 0.95)
    updates, _ = muon.update(gradients, muon.init(gradients))
    expected, _ = adam.update(gradients, adam.init(gradients))
    np.testing.assert_allclose(updates["bias"], expected["bias"], rtol=1e-5)
    for name in ("tall/kernel", "wide/kernel"):
        left, _, right = np.linalg.svd(gradients[name], full_matrices=False)
        core = left.T @ np.asarray(updates[name]) @ right.T / (0.2 * max(shapes[name]) ** 0.5)
        # Five Newton-Schulz steps leave singular values near 1, and not at it.
        np.testing.assert_allclose(np.diag(core), 1, atol=0.35)
        np.testing.assert_allclose(core, np.diag(np.diag(core)), atol=1e-3)
