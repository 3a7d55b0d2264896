import jax
import numpy as np
import optax

from savipp_model.training.optimiser import Recipe


def test_matrices_move_along_their_singular_vectors_and_vectors_as_in_adam():
    rng = np.random.default_rng(0)
    shapes = {"tall/kernel": (40, 16), "attn/query/kernel": (100, 2, 6), "bias": (16,)}
    gradients = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    muon = Recipe(10, 1, 0, None, method="muon").optimiser()
    updates, _ = muon.update(gradients, muon.init(gradients), gradients)
    np.testing.assert_array_equal(np.sign(updates["bias"]), -np.sign(gradients["bias"]))
    assert np.ptp(np.abs(updates["bias"])) < 1e-4
    for name in ("tall/kernel", "attn/query/kernel"):
        left, _, right = np.linalg.svd(
            gradients[name].reshape(shapes[name][0], -1), full_matrices=False
        )
        update = -np.asarray(updates[name]).reshape(len(left), -1)
        core = left.T @ update @ right.T / (0.2 * max(shapes[name]) ** 0.5)
        # Five Newton-Schulz steps leave singular values near 1, and not at it.
        np.testing.assert_allclose(np.diag(core), 1, atol=0.35)
        np.testing.assert_allclose(core, np.diag(np.diag(core)), atol=1e-3)


def test_stacked_weights_move_as_optax_moves_each_alone():
    rng = np.random.default_rng(0)
    shapes = {"tall": (40, 16), "wide": (16, 40), "twin": (16, 40), "bias": (16,), "gain": (3,)}
    weights, *steps = (
        {name: rng.uniform(1, 9) * rng.standard_normal(s, np.float32) for name, s in shapes.items()}
        for _ in range(3)
    )
    recipe = Recipe(10, 1, 0, None, method="muon", weight_decay=0.1)
    plain = optax.contrib.muon(
        recipe.schedule(), beta=0.9, weight_decay=0.1, adam_b2=0.95, consistent_rms=0.2
    )

    def last_updates(optimiser):
        state, update = optimiser.init(weights), jax.jit(optimiser.update)
        for gradients in steps:
            updates, state = update(gradients, state, weights)
        return updates

    ours, theirs = last_updates(recipe.optimiser()), last_updates(plain)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), ours, theirs)
