"""The network that corrects one slot with one view. `tracking/` runs it over a video."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from savipp_model.families.region.config import RegionConfig
from savipp_model.families.region.network import losses, maps
from savipp_model.families.region.network.arrays import (
    CropPrediction,
    Memory,
    TrainingSequence,
    View,
)
from savipp_model.families.region.network.corrector import RegionCorrector
from savipp_model.families.region.network.decoder import MaskDecoder
from savipp_model.families.region.network.readout import RegionReadout
from savipp_model.interface import Keys, Losses
from savipp_model.layers.blocks import Builder, unit_length

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int, Key, UInt8

Memories = tuple[Memory, Memory]  # of the object's first view, and of its latest


class RegionNetwork(nnx.Module):
    def __init__(self, config: RegionConfig, make: Builder, rematerialise: bool) -> None:
        self.config, self.rematerialise = config, rematerialise
        self.encoder = config.encoder.build(config.cells, make)
        self.corrector = RegionCorrector(config, make.precise)
        self.decoder = MaskDecoder(config, make.precise)
        self.readout = RegionReadout(config.width, make.precise)

    def encode(
        self, images: UInt8[Array, "n large large 3"]
    ) -> Float[Array, "n cells cells channels"]:
        return self.encoder(images / 255)

    def __call__(
        self,
        view: View,
        memories: Memories,
        is_first: Bool[Array, ""],
        random: Key[Array, " n"] | None = None,
    ) -> tuple[CropPrediction, Memory]:
        """In an object's first view, the prior is its true box and the memories are not read."""
        tokens = view.tokens if view.image is None else self.encode(view.image)
        assert tokens is not None
        count, channels = len(tokens), tokens.shape[-1]
        keys = unit_length(tokens.astype(jnp.float32).reshape(count, -1, channels))
        features = self.corrector(view, keys, memories, is_first, random)
        prediction = self.readout(view, features, self.decoder(view, features, is_first))
        logits, box = jax.lax.stop_gradient((prediction.logits, prediction.box))
        return prediction, Memory(
            keys=keys,
            mask=maps.to_cells(jax.nn.sigmoid(logits)).reshape(count, -1),
            in_frame=maps.to_cells(view.in_frame).reshape(count, -1),
            box=jnp.where(is_first, view.prior, box),
        )

    def losses(self, batch: TrainingSequence, keys: Keys) -> Losses:
        """A slot remembers its own masks, as it does in tracking, and so learns to mend them."""

        def step(
            memories: Memories, inputs: tuple[Int[Array, ""], TrainingSequence]
        ) -> tuple[Memories, dict[str, Array]]:
            time, (view, labels) = inputs
            random = jax.vmap(jax.random.fold_in, (0, None))(keys.clips, time)
            prediction, latest = self(view, memories, time == 0, random)
            first = jax.tree.map(lambda *both: jnp.where(time == 0, *both), latest, memories[0])
            terms = losses.mask_losses(prediction.logits, view, labels, self.config.loss)
            terms |= losses.readout_losses(prediction, view, labels, time == 0, self.config.loss)
            return (first, latest), terms

        count, length = batch.labels.present.shape
        by_time = jax.tree.map(lambda x: x.swapaxes(0, 1), batch)
        _, terms = jax.lax.scan(
            jax.checkpoint(step) if self.rematerialise else step,
            no_memories(self.config, count),
            (jnp.arange(length), by_time),
            unroll=True,  # XLA runs convolutions in a loop several times slower on a CPU
        )
        return Losses({name: values.mean(axis=0) for name, values in terms.items()}, {})


def no_memories(config: RegionConfig, count: int) -> Memories:
    per_token = np.zeros((count, config.cells**2), np.float32)
    keys = np.zeros((*per_token.shape, config.encoder.width), np.float32)
    return (Memory(keys, per_token, per_token, np.zeros((count, 4), np.float32)),) * 2
