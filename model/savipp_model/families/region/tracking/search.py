"""Finding each slot's object in a frame. All slots look at once, in rounds."""

import functools
import operator
from collections.abc import Generator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import expit

from savipp_core import boxes
from savipp_core.images import Image
from savipp_model.families.region.batches import RegionEncoder, in_batches, is_encoders
from savipp_model.families.region.cropping import Box, clipped, from_region, sides
from savipp_model.families.region.network.arrays import CropPrediction, Memory, View
from savipp_model.families.region.network.model import joined, no_memory
from savipp_model.families.region.tracking.slot import Guess, Observation, Slot
from savipp_model.families.region.views import view_of
from savipp_model.interface import TrainedNetwork
from savipp_model.layers.architecture import Architecture, Weights, true_float32

Found = tuple[Guess, Observation]


class Search(NamedTuple):
    """What one slot needs to find its object in one frame."""

    frame: Image  # at its full size
    slot: Slot
    guesses: Sequence[Guess]
    others: Sequence[Box]  # where the other slots expect their objects

    def looks(self) -> Generator[Box, Observation, Found]:
        """Looks at each guess until one is convincing, and again while its box fits badly.

        It yields where to look, and is sent what was seen there.
        """
        rules, tried = self.slot.config, []
        for guess in self.guesses:
            tried.append((guess, seen := (yield guess.box)))
            if seen.presence > rules.convincing:
                break
        guess, seen = max(tried, key=lambda found: found[1].presence)
        if not self.slot.sees(seen):
            return tried[0]
        prior = guess.box
        for _ in range(rules.more_looks * bool(self.slot.good_views)):
            if boxes.iou(seen.box, prior) > rules.look_again_iou or sides(seen.box).min() <= 1:
                break
            prior, seen = seen.box, (yield seen.box)
        return guess, seen


class Question(NamedTuple):
    """What the network is given for one look."""

    view: View
    good_views: Sequence[Memory]
    latest_view: Memory
    is_first: bool


class Searcher:
    def __init__(self, network: TrainedNetwork) -> None:
        self._config = network.architecture.config
        self._encode = RegionEncoder(network.architecture, network.weights, on_a_cpu=(4, 1))
        rest = {name: x for name, x in network.weights.items() if not is_encoders(name)}
        self._predict = functools.partial(_predict, network.architecture, rest)
        self._blank = jax.device_put(no_memory(self._config, 1))

    def find(self, searches: Sequence[Search]) -> list[Found]:
        looks, found = [search.looks() for search in searches], {}
        priors = dict(enumerate(map(next, looks)))
        while priors:
            observations = self._look([(searches[n], prior) for n, prior in priors.items()])
            for number, seen in zip(list(priors), observations, strict=True):
                try:
                    priors[number] = looks[number].send(seen)
                except StopIteration as end:
                    found[number] = end.value
                    del priors[number]
        return [found[number] for number in range(len(searches))]

    def _look(self, places: Sequence[tuple[Search, Box]]) -> list[Observation]:
        questions, regions = zip(*(self._question(*place) for place in places), strict=True)
        tokens = self._encode([question.view.image for question in questions])
        encoded = [
            question._replace(view=question.view._replace(image=None, tokens=own))
            for question, own in zip(questions, tokens, strict=True)
        ]
        # On a CPU, a batch would save less than it costs to compile.
        predictions, memories = zip(*in_batches(self._predict, encoded, (1,)), strict=True)
        observations = []
        for (search, _), region, prediction, memory in zip(
            places, regions, jax.device_get(predictions), memories, strict=True
        ):
            box = clipped(from_region(prediction.box, region), search.slot.frame)
            presence = float(expit(prediction.presence)) if search.slot.good_views else 1.0
            observations.append(Observation(region, prediction, memory, box, presence))
        return observations

    def _question(self, search: Search, prior: Box) -> tuple[Question, Box]:
        """Returns it with its region, which is cut from the frame at its full size."""
        frame, slot, _, others = search
        stretch = np.tile(frame.shape[:2] / slot.frame[2:], 2)
        view, region = view_of(
            frame, prior * stretch, np.reshape(others, (-1, 4)) * stretch, self._config
        )
        blanks = [self._blank] * (slot.config.good_views - len(slot.good_views))
        latest = slot.latest_view or self._blank
        question = Question(view, [*slot.good_views, *blanks], latest, not slot.good_views)
        return question, region / stretch


@functools.partial(jax.jit, static_argnums=0)
@true_float32()
def _predict(
    architecture: Architecture, weights: Weights, questions: Sequence[Question]
) -> list[tuple[CropPrediction, Memory]]:
    network = architecture.with_only(weights)

    def answer(question: Question) -> tuple[CropPrediction, Memory]:
        view = jax.tree.map(lambda part: part[None], question.view)
        memories = joined(question.good_views), question.latest_view
        prediction, memory = network(view, memories, jnp.asarray(question.is_first))
        return jax.tree.map(lambda part: part[0], prediction), memory

    answers = jax.vmap(answer)(jax.tree.map(lambda *parts: jnp.stack(parts), *questions))
    return [jax.tree.map(operator.itemgetter(n), answers) for n in range(len(questions))]
