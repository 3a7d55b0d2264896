"""CRW: features learned by walking from patch to patch and back, then used to carry labels."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from savipp_model.families.crw.config import RandomWalkConfig
from savipp_model.interface import Batch, Keys, Losses, Predictions
from savipp_model.layers.backbones import Backbone
from savipp_model.layers.blocks import Builder, cell_centres, over_frames, unit_length

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int, Key

    Video = Float[Array, "batch time height width 3"]

_NEVER = -1e9


class RandomWalk(nnx.Module):
    streams = False

    def __init__(
        self, config: RandomWalkConfig, make: Builder, rematerialise: bool = False
    ) -> None:
        self.config, self.rematerialise = config, rematerialise
        self.backbone = Backbone(config.backbone, make)
        self.embed = make.precise.dense(
            config.backbone.widths[-1], config.embedding, use_bias=False
        )

    def losses(self, batch: Batch, keys: Keys) -> Losses:
        """A walk to a later frame and back again should end on the patch where it began."""
        assert batch.video is not None
        jitter_keys, dropout_keys = jax.vmap(jax.random.split, out_axes=1)(keys.clips)
        patches = self._patches(batch.video, jitter_keys)
        nodes = over_frames(self._embed_patches, patches, self.rematerialise)
        affinity = jnp.einsum("btid,btjd->btij", nodes[:, :-1], nodes[:, 1:])
        both_ways = jnp.stack([affinity, affinity.swapaxes(2, 3)]) / self.config.temperature
        drop = partial(
            jax.random.bernoulli, p=self.config.edge_dropout, shape=both_ways[:, 0].shape
        )
        dropped = jax.vmap(drop, out_axes=1)(dropout_keys)
        forward, backward = nnx.softmax(jnp.where(dropped, _NEVER, both_ways), axis=-1)
        there, back, surprises = forward[:, 0], backward[:, 0], []
        for step in range(forward.shape[1]):
            if step:
                there, back = there @ forward[:, step], backward[:, step] @ back
            home = jnp.einsum("bij,bji->bi", there, back)
            surprises.append(-jnp.log(home + 1e-20).mean(axis=1))
        return Losses({"walk": jnp.mean(jnp.stack(surprises), axis=0)}, {})

    def start(
        self, boxes: Float[Array, "batch objects 4"], size: tuple[int, int]
    ) -> Int[Array, "batch height width"]:
        """Returns the first frame's labels: filled boxes, later ones over earlier ones."""
        top, left, bottom, right = jnp.moveaxis(boxes, -1, 0)[..., None, None]
        rows, columns = cell_centres(size[0])[:, None], cell_centres(size[1])
        inside = (rows >= top) & (rows < bottom) & (columns >= left) & (columns < right)
        return jnp.max(inside * jnp.arange(1, boxes.shape[1] + 1)[:, None, None], axis=1)

    def advance(self, video: Video, state: Int[Array, "batch h w"]) -> tuple[Predictions, None]:
        features = over_frames(lambda x: self.backbone(x, stages=-1), video, False)
        features = unit_length(features.astype(jnp.float32))
        first = jax.nn.one_hot(state, self.config.slots)
        first = jax.image.resize(
            first, (len(first), *features.shape[2:4], first.shape[-1]), "linear"
        )
        labels = jax.lax.map(lambda clip: self._propagate(*clip), (features, first))
        labels = jax.image.resize(labels, (*video.shape[:4], labels.shape[-1]), "linear")
        return Predictions(jnp.log(jnp.moveaxis(labels, -1, 2) + 1e-6)), None

    def _patches(
        self, video: Video, keys: Key[Array, " b"]
    ) -> Float[Array, "b t nodes side side 3"]:
        """Returns a grid of patches, each shifted at random, so that matching their borders is no
        help."""
        _, time, height, width, _ = video.shape
        side = self.config.patch
        tops, lefts = (np.arange(0, length - side + 1, side // 2) for length in (height, width))
        grid = np.stack(np.meshgrid(tops, lefts, indexing="ij"), axis=-1).reshape(-1, 2)
        shape, reach = (time, len(grid), 2), side // 8
        shifts = jax.vmap(lambda key: jax.random.randint(key, shape, -reach, reach + 1))(keys)

        def cut(frame: Array, corner: Array) -> Array:
            return jax.lax.dynamic_slice(frame, (corner[0], corner[1], 0), (side, side, 3))

        return jax.vmap(jax.vmap(jax.vmap(cut, (None, 0))))(video, jnp.maximum(grid + shifts, 0))

    def _embed_patches(self, patches: Float[Array, "n nodes s s 3"]) -> Float[Array, "n nodes d"]:
        features = self.backbone(patches.reshape(-1, *patches.shape[2:])).mean(axis=(1, 2))
        return unit_length(self.embed(features)).reshape(*patches.shape[:2], -1)

    def _propagate(
        self, features: Float[Array, "time h w channels"], first: Float[Array, "h w slots"]
    ) -> Float[Array, "time h w slots"]:
        """Each cell takes the labels of its best matches in the first and the recent frames."""
        config, (time, height, width, _) = self.config, features.shape
        features = features.reshape(time, height * width, -1)
        cells = np.indices((height, width)).reshape(2, -1).T
        near = np.linalg.norm(cells[:, None] - cells, axis=-1) <= config.radius
        # The first frame may be matched anywhere, and the recent ones only nearby.
        allowed = np.hstack([np.ones_like(near), *[near] * config.context])

        def step(t: Array, labels: Array) -> Array:
            sources = jnp.append(0, jnp.maximum(t - 1 - jnp.arange(config.context), 0))
            affinity = features[t] @ features[sources].reshape(-1, features.shape[-1]).T
            best, where = jax.lax.top_k(jnp.where(allowed, affinity, _NEVER), config.neighbours)
            votes = labels[sources].reshape(-1, config.slots)[where]
            weights = nnx.softmax(best / config.test_temperature)
            return labels.at[t].set(jnp.einsum("nk,nks->ns", weights, votes))

        labels = jnp.tile(first.reshape(1, height * width, -1), (time, 1, 1))
        return jax.lax.fori_loop(1, time, step, labels).reshape(time, height, width, -1)
