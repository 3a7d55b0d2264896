"""The network that corrects one slot with one view. `tracking/` runs it over a video."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from savipp_model.families.region.config import RegionConfig
from savipp_model.families.region.network import losses, maps, matching
from savipp_model.families.region.network.arrays import (
    CropPrediction,
    Labels,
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
    from jaxtyping import Array, Bool, Float, Key, UInt8

Memories = tuple[Memory, Memory]  # of the object's good views, and of its latest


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
        bins = matching.colour_bins(view.pixels)
        colours = maps.to_cells(bins).reshape(count, -1, bins.shape[-1])
        compared, odds = None, None
        if self.config.colours:
            by_bin = sum(map(matching.colour_odds, memories)) / 2 * ~is_first
            compared, odds = colours, jnp.einsum("nrcb,nb->nrc", bins, by_bin)
        features = self.corrector(view, keys, compared, memories, is_first, random)
        prediction = self.readout(view, features, self.decoder(view, features, odds, is_first))
        logits, box = jax.lax.stop_gradient((prediction.logits, prediction.box))
        offsets = maps.offsets(jnp.where(is_first, view.prior, box), self.config.cells)
        return prediction, Memory(
            keys=keys,
            mask=maps.to_cells(jax.nn.sigmoid(logits)).reshape(count, -1),
            in_frame=maps.to_cells(view.in_frame).reshape(count, -1),
            offsets=offsets.reshape(count, -1, 2),
            colours=colours,
        )

    def losses(self, batch: TrainingSequence, keys: Keys) -> Losses:
        """A slot remembers its own masks, whenever it believes that it sees its object.

        So it learns from its own mistakes, as it will meet them in tracking.
        """
        count, length = batch.labels.present.shape
        kept, terms = [no_memory(self.config, count)], []  # the first view, and then the latest
        for time in range(length):
            view, labels = jax.tree.map(lambda part: part[:, time], batch)  # noqa: B023
            random = jax.vmap(jax.random.fold_in, (0, None))(keys.clips, time)
            is_first = jnp.bool(time == 0)
            look = jax.checkpoint(self.__call__) if self.rematerialise else self
            prediction, seen = look(
                view, (joined(kept[:-1][:2] or kept), kept[-1]), is_first, random
            )
            believes, seen = self._misled(prediction, seen, view, labels, random)
            kept = (
                [*kept, jax.tree.map(functools.partial(_where, believes), seen, kept[-1])]
                if time
                else [seen]
            )
            terms.append(
                losses.mask_losses(prediction.logits, view, labels, self.config.loss)
                | losses.readout_losses(prediction, view, labels, is_first, self.config.loss)
            )
        return Losses(jax.tree.map(lambda *each: sum(each) / length, *terms), {})

    def _misled(
        self,
        prediction: CropPrediction,
        seen: Memory,
        view: View,
        labels: Labels,
        random: Key[Array, " n"],
    ) -> tuple[Bool[Array, " n"], Memory]:
        """Says which views a slot remembers. It is made to take some others for its object too.

        A trained slot rarely errs so, and would never learn to notice that it has lost its object.
        """
        is_misled = (
            jax.vmap(jax.random.uniform)(random) < self.config.sampling.misled
        ) & ~labels.present
        middle = jnp.exp(-jnp.sum(maps.offsets(view.prior, self.config.cells) ** 4, axis=-1))
        mask = _where(is_misled, middle.reshape(seen.mask.shape), seen.mask)
        return (prediction.presence > 0) | is_misled, seen._replace(mask=mask)


def joined(memories: Sequence[Memory]) -> Memory:
    return jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), *memories)


def _where(chosen: Bool[Array, " n"], first: Array, second: Array) -> Array:
    return jnp.where(chosen.reshape(-1, *[1] * (first.ndim - 1)), first, second)


def no_memory(config: RegionConfig, count: int) -> Memory:
    widths = (config.encoder.width,), (), (), (2,), (matching.COLOUR_BINS,)
    return Memory(*(np.zeros((count, config.cells**2, *each), np.float32) for each in widths))
