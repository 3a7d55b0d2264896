"""A region model's training examples: chains of three views, drawn from a pool of episodes.

Cutting an episode and running a frozen encoder on it cost far more than a training step, so each
is used several times. The pool is then replaced, which keeps memory the same on any dataset.
"""

import functools
from collections.abc import Callable

import grain
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int64, UInt8

from savipp_core.dataset import Dataset
from savipp_model.data.params import ClipParams
from savipp_model.data.training_windows import TrainingWindows
from savipp_model.nn.models import Architecture, Weights, true_float32
from savipp_model.nn.region_slots.config import RegionSlotsConfig
from savipp_model.nn.region_slots.regions import Chains
from savipp_model.regions.episodes import Episodes, Sighting

_FRESH_ERROR = 0.025  # of a box's size: added to a prior at each use
_EPISODE, _ORDER, _CHAIN = range(3)  # random streams


class ChainPool:
    """An example depends on the seed and its number, and on nothing else."""

    allows_workers = False  # each would hold a pool, and an encoder, of its own

    def __init__(
        self, dataset: Dataset, architecture: Architecture, params: ClipParams, frozen: Weights
    ) -> None:
        config = architecture.config
        assert isinstance(config, RegionSlotsConfig)
        self.params, self._episodes = (
            params,
            Episodes(TrainingWindows(dataset, config, params), config),
        )
        self._encode: Callable[..., jax.Array] | None = None
        encoder = {name for name in architecture.weight_shapes() if name.startswith("encoder/")}
        if encoder <= frozen.keys():
            self._encode = functools.partial(_encode, architecture, jax.device_put(frozen))
        self._pool: dict[int, tuple[int, Chains]] = {}  # with their numbers
        self._order = functools.lru_cache(1)(self._shuffled)

    def examples(self) -> grain.MapDataset:
        return grain.MapDataset.range(1).repeat().map_with_index(lambda n, _: self._example(n))

    def describe(self, number: int) -> str:
        (position, time, track), _ = self._sighting(self._episode_of(number))
        video = self._episodes.dataset[position]
        return f"track {video.track_ids[track]} of {video.name} around frame {time}"

    def _example(self, number: int) -> Chains:
        random = np.random.default_rng([self.params.seed, _CHAIN, number])
        episode = self._episode(self._episode_of(number))
        steps = _chain(episode.labels.present, random)
        views, labels = jax.tree.map(lambda part: part[steps], episode)
        size = np.tile(views.prior[:, 2:] - views.prior[:, :2], 2)
        prior = views.prior + size * random.standard_normal(size.shape, np.float32) * _FRESH_ERROR
        prior[0] = labels.box[0]
        return Chains(views._replace(prior=prior), labels)

    def _episode_of(self, example: int) -> int:
        size = self.params.episodes
        epoch, place = divmod(example, size)
        return epoch // self.params.reuse * size + int(self._order(epoch)[place])

    def _shuffled(self, epoch: int) -> Int64[np.ndarray, " episodes"]:
        random = np.random.default_rng([self.params.seed, _ORDER, epoch])
        return random.permutation(self.params.episodes)

    def _sighting(self, episode: int) -> tuple[Sighting, np.random.Generator]:
        random = np.random.default_rng([self.params.seed, _EPISODE, episode])
        return self._episodes.choose(random), random

    def _episode(self, number: int) -> Chains:
        place = number % self.params.episodes
        if place not in self._pool or self._pool[place][0] != number:
            views, labels = self._episodes.draw(*self._sighting(number))
            if self._encode:
                views = views._replace(image=None, tokens=np.asarray(self._encode(views.image)))
            self._pool[place] = number, Chains(views, labels)
        return self._pool[place][1]


def _chain(present: Bool[np.ndarray, " views"], random: np.random.Generator) -> list[int]:
    """An easy view, any other that has the object, and one that is likely to be near that."""
    views = np.arange(len(present))
    first = random.choice(views[::2])
    second = random.choice(views, p=_chances((views != first) * (present + 1e-6)))
    nearness = (views != second) * ((views != first) + 1e-6) / np.maximum(abs(views - second), 1)
    return [first, second, random.choice(views, p=_chances(nearness))]


def _chances(weights: Float[np.ndarray, " views"]) -> Float[np.ndarray, " views"]:
    return weights / weights.sum()


@functools.partial(jax.jit, static_argnums=0)
@true_float32()
def _encode(
    architecture: Architecture, frozen: Weights, images: UInt8[Array, "n large large 3"]
) -> Float[Array, "n cells cells channels"]:
    # The weights outside the encoder are not read.
    unread = {name: jnp.zeros_like(x) for name, x in architecture.weight_shapes().items()}
    return architecture.with_weights(unread | frozen).encode(images).astype(jnp.float16)
