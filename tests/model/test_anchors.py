import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest

from savipp_core.errors import SavippError
from savipp_core.params import Params
from savipp_model.families.registry import PRESETS
from savipp_model.families.savi.anchors import Anchors
from savipp_model.families.savi.config import AnchorConfig, Falloff
from savipp_model.families.savi.corrector import Corrector, Slots
from savipp_model.layers.blocks import Builder
from savipp_model.runs.settings import load_settings


def top_left_cell(channels=2):
    return Anchors.of_boxes(jnp.array([[[0, 0, 0, 0], [0, 0, 0.25, 0.25]]]), (4, 4), channels)


def test_the_bias_on_paper():
    background, near = np.asarray(top_left_cell().bias(Falloff(3, 2, 2), 4, 4))[0]
    assert not background.any()
    np.testing.assert_allclose(near[0, :2], [3, 3 - 2 * np.log(1 + 2 * 2**2)], rtol=1e-6)


def test_the_first_correction_has_its_own_falloff_and_fixes_the_look():
    config = AnchorConfig(first_attention=Falloff(7, 1, 1), attention=Falloff(2, 1, 1))
    weights = jnp.zeros((1, 2, 4, 4)).at[..., 1, 3].set(1)
    fresh = top_left_cell()
    once = fresh.corrected(weights, jnp.full((1, 2, 2), 5.0))
    twice = once.corrected(weights, jnp.full((1, 2, 2), 9.0))
    assert once.position[0, 1].tolist() == [0.375, 0.875]
    assert (twice.look == 5).all()
    assert fresh.attention_bias(config, 4, 4)[0, 1, 0, 0] == 7
    assert once.attention_bias(config, 4, 4)[0, 1, 1, 3] == 2


@pytest.mark.parametrize(("gain", "follows"), [(0, False), (10, True)])
def test_a_slot_follows_its_look_once_the_gain_is_learned(gain, follows):
    model = dataclasses.replace(PRESETS["savipp_small"].model, slots=2)
    corrector = Corrector(2, model, Builder(np.random.default_rng(0)))
    corrector.look_gain[...] += gain
    slots = Slots(jnp.zeros((1, 2, model.slot_width)), top_left_cell())
    for column in (0, 2):
        tokens = jnp.tile(jnp.array([1.0, -1]), (1, 4, 4, 1)).at[0, 0, column].multiply(-1)
        slots, _ = corrector(slots, tokens)
    assert np.allclose(slots.anchors.position[0, 1], [0.125, 0.625], atol=0.01) == follows


@pytest.mark.parametrize("masks", [[4, 5, -1], [4, 5], "tight"])
def test_a_bad_falloff_is_refused(masks):
    with pytest.raises(SavippError, match="anchors"):
        load_settings(Params().varied({"model.anchors.masks": masks}), "savipp_small")
