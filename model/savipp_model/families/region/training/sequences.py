"""A region model's training examples: short sequences of views, drawn from a pool of episodes.

Cropping an episode and running a frozen encoder on it cost far more than a training step, so each
is used several times. The pool is then replaced, which keeps memory the same on any dataset.
"""

import functools
from collections.abc import Callable

import grain
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int64, UInt8

from savipp_core.dataset import Dataset
from savipp_core.errors import Message
from savipp_model.data.params import ClipParams
from savipp_model.data.training_windows import TrainingWindows
from savipp_model.families.region.network.arrays import TrainingSequence
from savipp_model.families.region.training.episodes import Episodes
from savipp_model.families.region.training.labelled_frames import Instance, LabelledFrames
from savipp_model.layers.architecture import Architecture, Weights, true_float32

_EPISODE, _ORDER, _SEQUENCE = range(3)  # random streams


class SequencePool:
    """An example depends on the seed and its number, and on nothing else."""

    allows_workers = False  # each would hold a pool, and an encoder, of its own

    def __init__(
        self, dataset: Dataset, architecture: Architecture, params: ClipParams, frozen: Weights
    ) -> None:
        config = architecture.config
        self.params, self._frames = (
            params,
            LabelledFrames(TrainingWindows(dataset, config, params), config),
        )
        self._episodes = Episodes(self._frames)
        self._encode: Callable[..., jax.Array] | None = None
        encoder = {name for name in architecture.weight_shapes() if name.startswith("encoder/")}
        if encoder <= frozen.keys():
            weights = jax.device_put(config.encoder.for_inference(frozen))
            self._encode = functools.partial(_encode, architecture, weights)
        self._pool: dict[int, tuple[int, TrainingSequence]] = {}  # with their numbers
        self._order = functools.lru_cache(1)(self._shuffled)

    def examples(self) -> grain.MapDataset:
        return grain.MapDataset.range(1).repeat().map_with_index(lambda n, _: self._example(n))

    def describe(self, number: int) -> Message:
        (position, time, track), _ = self._instance(self._episode_of(number))
        video = self._frames.dataset[position]
        return f"track {video.track_ids[track]} of {video.name} around frame {time}"

    def first_reads(self, count: int) -> float:
        pools, rest = divmod(count, self.params.episodes * self.params.reuse)
        return pools * self.params.episodes + min(rest, self.params.episodes)

    def _example(self, number: int) -> TrainingSequence:
        random = np.random.default_rng([self.params.seed, _SEQUENCE, number])
        episode = self._episode(self._episode_of(number))
        steps = _sequence(self.params.frames, self._episodes.sampling.views, random)
        views, labels = jax.tree.map(lambda part: part[steps], episode)
        size = np.tile(views.prior[:, 2:] - views.prior[:, :2], 2)
        prior = (
            views.prior
            + size
            * random.standard_normal(size.shape, np.float32)
            * self._episodes.sampling.fresh_error
        )
        prior[0] = labels.box[0]
        return TrainingSequence(views._replace(prior=prior), labels)

    def _episode_of(self, example: int) -> int:
        size = self.params.episodes
        epoch, place = divmod(example, size)
        return epoch // self.params.reuse * size + int(self._order(epoch)[place])

    def _shuffled(self, epoch: int) -> Int64[np.ndarray, " episodes"]:
        random = np.random.default_rng([self.params.seed, _ORDER, epoch])
        return random.permutation(self.params.episodes)

    def _instance(self, episode: int) -> tuple[Instance, np.random.Generator]:
        random = np.random.default_rng([self.params.seed, _EPISODE, episode])
        return self._frames.choose(random), random

    def _episode(self, number: int) -> TrainingSequence:
        place = number % self.params.episodes
        if place not in self._pool or self._pool[place][0] != number:
            views, labels = self._episodes.draw(*self._instance(number))
            if self._encode:
                views = views._replace(image=None, tokens=np.asarray(self._encode(views.image)))
            self._pool[place] = number, TrainingSequence(views, labels)
        return self._pool[place][1]


def _sequence(views: int, length: int, random: np.random.Generator) -> list[int]:
    """Returns an easy view, in which the object may be hidden, and then others in their order."""
    starts = 1 / np.arange(1, (views + 1) // 2 + 1)
    first = 2 * random.choice(len(starts), p=starts / starts.sum())
    later = [*range(first + 1, views), *range(first - 1, -1, -1)] or [first]
    chosen = random.choice(len(later), length - 1, replace=len(later) < length - 1)
    return [first, *(later[place] for place in sorted(chosen))]


@functools.partial(jax.jit, static_argnums=0)
@true_float32()
def _encode(
    architecture: Architecture, frozen: Weights, images: UInt8[Array, "n large large 3"]
) -> Float[Array, "n cells cells channels"]:
    # The weights outside the encoder are not read.
    unread = {name: jnp.zeros_like(x) for name, x in architecture.weight_shapes().items()}
    return architecture.with_weights(unread | frozen).encode(images).astype(jnp.float16)
