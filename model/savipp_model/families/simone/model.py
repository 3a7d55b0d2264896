"""SIMONe: a clip as a latent for each object and a latent for each frame, inferred all at once."""

from __future__ import annotations

import itertools
from functools import partial
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import nnx

from savipp_model.families.simone.config import SimoneConfig
from savipp_model.interface import CHANNELS, Batch, Keys, Losses, Predictions
from savipp_model.layers import losses
from savipp_model.layers.backbones import ConvLayer
from savipp_model.layers.blocks import Builder, Mlp, TransformerLayer, over_frames, position_grid

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    Video = Float[Array, "batch time height width 3"]


class SpaceTimeTransformer(nnx.Module):
    def __init__(self, inputs: int, config: SimoneConfig, make: Builder) -> None:
        width, layers = config.transformer.qkv, range(config.transformer.layers)
        self.embed = make.dense(inputs, width)
        self.pos_proj = make.dense(3, width)
        self.layers = nnx.List(
            [TransformerLayer(width, config.transformer, make, True) for _ in layers]
        )

    def __call__(self, x: Float[Array, "b t h w c"]) -> Float[Array, "b t h w width"]:
        x = self.embed(x) + self.pos_proj(position_grid(*x.shape[1:4]))
        tokens = x.reshape(len(x), -1, x.shape[-1])
        for layer in self.layers:
            tokens = layer(tokens)
        return tokens.reshape(x.shape)


class Simone(nnx.Module):
    streams = False

    def __init__(self, config: SimoneConfig, make: Builder, rematerialise: bool = False) -> None:
        self.config, self.rematerialise = config, rematerialise
        width, widths = config.transformer.qkv, config.decoder
        sizes = zip((3, *config.convolutions), config.convolutions, strict=False)
        self.convolutions = nnx.List([ConvLayer(a, b, 4, 2, make) for a, b in sizes])
        self.fine = SpaceTimeTransformer(config.convolutions[-1], config, make)
        self.coarse = SpaceTimeTransformer(width, config, make)
        self.objects = Mlp(
            width, config.transformer.mlp, 2 * config.latent, make.precise, norm=True
        )
        self.frames = Mlp(width, config.transformer.mlp, 2 * config.latent, make.precise, norm=True)
        # Together these are the decoder's first layer, on (object, frame, time, position).
        self.from_latents = make.dense(2 * config.latent + 1, widths[0])
        self.from_position = make.dense(2, widths[0], use_bias=False)
        self.decoder = nnx.List([make.dense(a, b) for a, b in itertools.pairwise(widths)])
        self.out = make.precise.dense(widths[-1], 1 + CHANNELS[config.target])

    def losses(self, batch: Batch, keys: Keys) -> Losses:
        assert batch.video is not None
        config, latent_keys = self.config, jax.vmap(jax.random.split, out_axes=1)(keys.clips)
        posteriors = [jnp.split(p, 2, axis=-1) for p in self._posteriors(batch.video)]
        samples = [
            mean + jnp.exp(log_std) * jax.vmap(partial(jax.random.normal, shape=mean.shape[1:]))(k)
            for (mean, log_std), k in zip(posteriors, latent_keys, strict=True)
        ]
        kl = [
            jnp.mean(jnp.sum((mean**2 + jnp.exp(2 * log_std) - 1) / 2 - log_std, axis=-1), axis=-1)
            for mean, log_std in posteriors
        ]
        height, width = batch.video.shape[2:4]
        offset = jax.random.randint(keys.shared, (2,), 0, config.subsample)
        rows = offset[0] + jnp.arange(0, height, config.subsample)[:, None]
        columns = offset[1] + jnp.arange(0, width, config.subsample)
        grid = position_grid(height, width)[rows, columns]
        logits, means = self._decode(samples[0], samples[1], grid, self.rematerialise)
        target, valid = batch.video, jnp.ones(batch.video.shape[:4], bool)
        if config.target == "depth":
            assert batch.depth is not None
            depth, valid = losses.log_depth(batch.depth)
            target = depth[..., None]
        target, valid = target[:, :, None, rows, columns], valid[:, :, rows, columns]
        fit = -jnp.sum((means - target) ** 2, axis=-1) / (2 * config.sigma**2)
        mixture = jax.nn.logsumexp(jax.nn.log_softmax(logits, axis=2) + fit, axis=2)
        surprise = -jnp.sum(mixture * valid, (1, 2, 3)) / jnp.maximum(valid.sum((1, 2, 3)), 1)
        terms = {
            str(config.target): config.likelihood_weight * surprise,
            "kl": config.object_kl * kl[0] + config.frame_kl * kl[1],
        }
        return Losses(terms, {"slots_in_use": losses.slots_in_use(logits)})

    def start(self, boxes: Float[Array, "batch objects 4"], size: tuple[int, int]) -> None:
        return None

    def advance(self, video: Video, state: None) -> tuple[Predictions, None]:
        objects, frames = (p[..., : self.config.latent] for p in self._posteriors(video))
        logits, _ = self._decode(objects, frames, position_grid(*video.shape[2:4]), True)
        return Predictions(logits), None

    def _posteriors(self, video: Video) -> tuple[Float[Array, "b slots _"], Float[Array, "b t _"]]:
        """Returns the means and log standard deviations of the object latents and the frame
        latents."""
        x = 2 * video - 1
        for layer in self.convolutions:
            x = layer(x)
        x = self.fine(x)
        batch, time, height, width, channels = x.shape
        rows, columns = self.config.slot_grid
        blocks = x.reshape(batch, time, rows, height // rows, columns, width // columns, channels)
        pooled = blocks.sum(axis=(3, 5)) * (self.config.slots / (height * width)) ** 0.5
        x = self.coarse(pooled).reshape(batch, time, self.config.slots, -1).astype(jnp.float32)
        return self.objects(x.mean(axis=1)), self.frames(x.mean(axis=2))

    def _decode(
        self,
        objects: Float[Array, "b slots latent"],
        frames: Float[Array, "b t latent"],
        grid: Float[Array, "h w 2"],
        frame_by_frame: bool,
    ) -> tuple[Float[Array, "b t slots h w"], Float[Array, "b t slots h w channels"]]:
        shape = (*frames.shape[:2], objects.shape[1])
        parts = (objects[:, None], frames[:, :, None], position_grid(shape[1])[:, None])
        latents = jnp.concatenate([jnp.broadcast_to(p, (*shape, p.shape[-1])) for p in parts], -1)

        def pixels(latents: Float[Array, "n slots _"]) -> Float[Array, "n slots h w _"]:
            x = nnx.relu(self.from_latents(latents)[:, :, None, None] + self.from_position(grid))
            for layer in self.decoder:
                x = nnx.relu(layer(x))
            return self.out(x)

        out = over_frames(pixels, latents, frame_by_frame)
        axes = (1, 3, 4) if self.config.level_slots else (1, 2, 3, 4)
        return jax.nn.standardize(out[..., 0], axis=axes), out[..., 1:]
