"""savipp_mini with one more loss: `savipp train DATA --model own_model:PRESET --out RUN`."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from savipp.models import PRESETS, Batch, Builder, Losses, Savi, SaviConfig, SaviOutputs

LOSS_WEIGHT = 1.0


class DecisiveSavi(Savi):
    """Pays for the entropy of its masks, so that each pixel comes to belong to one slot."""

    def losses_of(self, outputs: SaviOutputs, batch: Batch) -> Losses:
        terms, notes = super().losses_of(outputs, batch)
        log_masks = jax.nn.log_softmax(outputs.decoded.logits, axis=2)
        entropy = -jnp.sum(jnp.exp(log_masks) * log_masks, axis=2).mean(axis=(1, 2, 3))
        return Losses(terms | {"entropy": LOSS_WEIGHT * entropy}, notes)


@dataclass(frozen=True, kw_only=True)
class DecisiveConfig(SaviConfig):
    def build(self, make: Builder, rematerialise: bool) -> DecisiveSavi:
        return DecisiveSavi(self, make, rematerialise)


_MINI = PRESETS["savipp_mini"]
PRESET = _MINI._replace(model=DecisiveConfig(**vars(_MINI.model)))
