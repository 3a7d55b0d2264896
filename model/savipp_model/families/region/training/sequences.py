"""A region model's training examples: short sequences of views, drawn from a pool of episodes.

Cropping an episode and running a frozen encoder on it cost far more than a training step, so each
is used several times. The pool is then replaced, which keeps memory the same on any dataset.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import grain
import jax
import numpy as np
from jaxtyping import Int64

from savipp_core.dataset import Dataset
from savipp_core.errors import Message
from savipp_model.data.loader import Examples
from savipp_model.data.params import ClipParams
from savipp_model.data.stacking import stack
from savipp_model.data.training_windows import TrainingWindows
from savipp_model.families.region.batches import RegionEncoder, is_encoders
from savipp_model.families.region.network.arrays import TrainingSequence
from savipp_model.families.region.training.episodes import Episodes
from savipp_model.families.region.training.labelled_frames import Instance, LabelledFrames
from savipp_model.layers.architecture import Architecture, Weights

_EPISODE, _ORDER, _SEQUENCE = range(3)  # random streams


class _Request(NamedTuple):
    """What a loader's worker sends for one example."""

    example: int
    episode: int
    cropped: TrainingSequence | None  # the episode, if this is its first use


class _Schedule:
    """Says which episode each example is of, and crops it. Each worker has a copy."""

    def __init__(self, frames: LabelledFrames) -> None:
        self.params, self._episodes = frames.clips.params, Episodes(frames)
        self._sent: dict[int, int] = {}  # episodes, by their place in the pool

    def request(self, example: int, _: object = None) -> _Request:
        episode, size = self.episode_of(example), self.params.episodes
        if example // size % self.params.reuse or self._sent.get(episode % size) == episode:
            return _Request(example, episode, None)
        self._sent[episode % size] = episode
        return _Request(example, episode, self.crop(episode))

    def episode_of(self, example: int) -> int:
        size = self.params.episodes
        epoch, place = divmod(example, size)
        return epoch // self.params.reuse * size + int(_order(self.params.seed, epoch, size)[place])

    def instance(self, episode: int) -> tuple[Instance, np.random.Generator]:
        random = np.random.default_rng([self.params.seed, _EPISODE, episode])
        return self._episodes.frames.choose(random), random

    def crop(self, episode: int) -> TrainingSequence:
        return self._episodes.draw(*self.instance(episode))


class SequencePool(Examples):
    """An example depends on the seed and its number, and on nothing else."""

    def __init__(
        self, dataset: Dataset, architecture: Architecture, params: ClipParams, frozen: Weights
    ) -> None:
        config = architecture.config
        self.params, self._dataset, self._sampling = params, dataset, config.sampling
        self._schedule = _Schedule(LabelledFrames(TrainingWindows(dataset, config, params), config))
        encoder = set(filter(is_encoders, architecture.weight_shapes()))
        self._encoder = None
        if encoder <= frozen.keys():  # one size of batch rounds alike, wherever a run is resumed
            self._encoder = RegionEncoder(architecture, frozen, on_a_cpu=(4,))
        self._pool: dict[int, tuple[int, TrainingSequence]] = {}  # with their numbers

    def examples(self) -> grain.MapDataset:
        return grain.MapDataset.range(1).repeat().map_with_index(self._schedule.request)

    @staticmethod
    def collate(examples: Sequence[_Request]) -> Sequence[_Request]:
        return examples

    def complete(self, batch: Sequence[_Request]) -> TrainingSequence:
        """An episode whose first use was before a restart, or on another host, is cropped here."""
        size, episodes, new = self.params.episodes, {}, {}
        for _, number, cropped in batch:
            if (kept := self._pool.get(number % size)) and kept[0] == number:
                episodes[number] = kept[1]
            elif number not in new:
                new[number] = cropped or self._schedule.crop(number)
        for number, episode in zip(new, self._encoded(list(new.values())), strict=True):
            episodes[number], self._pool[number % size] = episode, (number, episode)
        return stack([self._example(each.example, episodes[each.episode]) for each in batch])

    def describe(self, number: int) -> Message:
        (position, time, track), _ = self._schedule.instance(self._schedule.episode_of(number))
        video = self._dataset[position]
        return f"track {video.track_ids[track]} of {video.name} around frame {time}"

    def first_reads(self, count: int) -> float:
        pools, rest = divmod(count, self.params.episodes * self.params.reuse)
        return pools * self.params.episodes + min(rest, self.params.episodes)

    def _example(self, number: int, episode: TrainingSequence) -> TrainingSequence:
        random = np.random.default_rng([self.params.seed, _SEQUENCE, number])
        steps = _sequence(self.params.frames, self._sampling.views, random)
        views, labels = jax.tree.map(lambda part: part[steps], episode)
        size = np.tile(views.prior[:, 2:] - views.prior[:, :2], 2)
        error = size * random.standard_normal(size.shape, np.float32) * self._sampling.fresh_error
        prior = views.prior + error
        prior[0] = labels.box[0]
        return TrainingSequence(views._replace(prior=prior), labels)

    def _encoded(self, episodes: list[TrainingSequence]) -> list[TrainingSequence]:
        episodes = jax.tree.map(np.array, episodes)  # a worker's arrays are in shared memory
        if not (self._encoder and episodes):
            return episodes
        images = [image for episode in episodes for image in episode.views.image]
        tokens = np.split(
            np.array(jax.device_get(self._encoder(images)), np.float16), len(episodes)
        )
        return [
            TrainingSequence(views._replace(image=None, tokens=own), labels)
            for (views, labels), own in zip(episodes, tokens, strict=True)
        ]


@functools.lru_cache(2)
def _order(seed: int, epoch: int, episodes: int) -> Int64[np.ndarray, " episodes"]:
    return np.random.default_rng([seed, _ORDER, epoch]).permutation(episodes)


def _sequence(views: int, length: int, random: np.random.Generator) -> list[int]:
    """Returns an easy view, in which the object may be hidden, and then others in their order."""
    starts = 1 / np.arange(1, (views + 1) // 2 + 1)
    first = 2 * random.choice(len(starts), p=starts / starts.sum())
    later = [*range(first + 1, views), *range(first - 1, -1, -1)] or [first]
    chosen = random.choice(len(later), length - 1, replace=len(later) < length - 1)
    return [first, *(later[place] for place in sorted(chosen))]
