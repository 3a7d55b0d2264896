"""The network that corrects one slot with one view. `regions/tracker.py` runs it over a video."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from savipp_model.nn.interface import Keys, Losses
from savipp_model.nn.layers import Builder, unit_length
from savipp_model.nn.region_slots import losses, maps
from savipp_model.nn.region_slots.config import RegionSlotsConfig
from savipp_model.nn.region_slots.corrector import Corrector
from savipp_model.nn.region_slots.decoder import MaskDecoder
from savipp_model.nn.region_slots.readout import Readout
from savipp_model.nn.region_slots.regions import Chains, Memory, Reading, View

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int, Key, UInt8

Memories = tuple[Memory, Memory]  # of the object's first view, and of its latest


class RegionSlots(nnx.Module):
    streams = True

    def __init__(self, config: RegionSlotsConfig, make: Builder, rematerialise: bool) -> None:
        self.config, self.rematerialise = config, rematerialise
        self.encoder = config.encoder.build(config.cells, make)
        self.corrector = Corrector(config, make.precise)
        self.decoder = MaskDecoder(config, make.precise)
        self.readout = Readout(config.width, make.precise)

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
    ) -> tuple[Reading, Memory]:
        """In an object's first view, the prior is its true box and the memories are not read."""
        tokens = view.tokens if view.image is None else self.encode(view.image)
        assert tokens is not None
        count, channels = len(tokens), tokens.shape[-1]
        keys = unit_length(tokens.astype(jnp.float32).reshape(count, -1, channels))
        features = self.corrector(view, keys, memories, is_first, random)
        reading = self.readout(view, features, self.decoder(view, features, is_first))
        logits, box = jax.lax.stop_gradient((reading.logits, reading.box))
        return reading, Memory(
            keys=keys,
            mask=maps.to_cells(jax.nn.sigmoid(logits)).reshape(count, -1),
            in_frame=maps.to_cells(view.in_frame).reshape(count, -1),
            box=jnp.where(is_first, view.prior, box),
        )

    def losses(self, batch: Chains, keys: Keys) -> Losses:
        """A slot remembers its own masks, as it does in tracking, and so learns to mend them."""

        def step(
            memories: Memories, inputs: tuple[Int[Array, ""], Chains]
        ) -> tuple[Memories, dict[str, Array]]:
            time, (view, labels) = inputs
            random = jax.vmap(jax.random.fold_in, (0, None))(keys.clips, time)
            reading, latest = self(view, memories, time == 0, random)
            first = jax.tree.map(lambda *both: jnp.where(time == 0, *both), latest, memories[0])
            terms = losses.mask_losses(reading.logits, view, labels)
            return (first, latest), terms | losses.readout_losses(reading, view, labels, time == 0)

        count, length = batch.labels.present.shape
        by_time = jax.tree.map(lambda x: x.swapaxes(0, 1), batch)
        _, terms = jax.lax.scan(
            jax.checkpoint(step) if self.rematerialise else step,
            no_memories(self.config, count),
            (jnp.arange(length), by_time),
            unroll=True,  # XLA runs convolutions in a loop several times slower on a CPU
        )
        return Losses({name: values.mean(axis=0) for name, values in terms.items()}, {})


def no_memories(config: RegionSlotsConfig, count: int) -> Memories:
    per_token = np.zeros((count, config.cells**2), np.float32)
    keys = np.zeros((*per_token.shape, config.encoder.width), np.float32)
    return (Memory(keys, per_token, per_token, np.zeros((count, 4), np.float32)),) * 2
