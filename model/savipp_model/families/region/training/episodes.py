"""An episode: several views of one object, from nearby frames, with their labels."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import jax
import numpy as np
from jaxtyping import Float, Int8

from savipp_core import boxes
from savipp_core.images import Image
from savipp_model.data.stacking import stack
from savipp_model.families.region.cropping import Box, clipped, covered, crop, sides, to_region
from savipp_model.families.region.network.arrays import Labels, TrainingSequence
from savipp_model.families.region.training import priors
from savipp_model.families.region.training.figures import Figure, Layer
from savipp_model.families.region.training.labelled_frames import Instance, LabelledFrames
from savipp_model.families.region.training.lidar_labels import ObjectReturns
from savipp_model.families.region.training.pasting import (
    Bystander,
    Looks,
    box_of,
    cutout,
    paste_into,
)
from savipp_model.families.region.views import view_of


class _Moment(NamedTuple):
    """The episode's object in one frame, before anything is pasted there."""

    time: int
    box: Box  # its last, if it is gone
    is_gone: bool = False
    layer: Layer | None = None  # if it is itself to be pasted


class _Script(NamedTuple):
    """What all the views of an episode share."""

    instance: Instance
    bystanders: Sequence[Bystander]  # from back to front
    entrance: Float[np.ndarray, " steps"] | None  # the share of its width that is in the frame
    recolour: Callable[[Image], Image]
    stuck_on: int | None  # the seed of the place where the later priors stay


class Episodes:
    """Views at even places are easy, and a slot can start from them. Those between are hard."""

    def __init__(self, frames: LabelledFrames) -> None:
        self.frames, self.config, self.params = frames, frames.config, frames.clips.params
        self.sampling = self.config.sampling

    def draw(self, instance: Instance, random: np.random.Generator) -> TrainingSequence:
        """Returns an episode, with no batch axis."""
        is_pasted = random.random() < self.sampling.pasted
        moments = (self._pasted if is_pasted else self._real)(instance, random)
        script = self._script(instance, is_pasted, random)
        episode = stack([self._view(script, *each, random) for each in enumerate(moments)])
        return _mirrored(episode) if self.params.flip and random.random() < 0.5 else episode

    def _script(self, instance: Instance, is_pasted: bool, random: np.random.Generator) -> _Script:
        sampling, steps = self.sampling, self.params.frames
        crowd = random.poisson(sampling.bystanders_of_pasted if is_pasted else sampling.bystanders)
        bystanders = [
            Bystander.drawn(self._looks(instance, random, is_pasted), is_pasted, steps, random)
            for _ in range(min(crowd, 3))
        ]
        bystanders.sort(key=lambda bystander: bystander.taller)
        entrance = priors.entrance(steps, random) if random.random() < sampling.entering else None
        recolour = _recolouring(random, self.params.shuffle_colours)
        is_stuck = random.random() < sampling.stuck and entrance is None
        stuck_on = int(random.integers(1 << 30)) if is_stuck else None
        return _Script(instance, bystanders, entrance, recolour, stuck_on)

    def _real(self, instance: Instance, random: np.random.Generator) -> list[_Moment]:
        """Returns nearby frames of a labelled object, played forwards or backwards."""
        (seen, unseen), count, moments = self.frames.times(instance), self.params.frames, []
        times = np.sort(random.choice(seen, count, replace=len(seen) < count))
        for step, time in enumerate(times[:: random.choice([-1, 1])]):
            last = time
            if step % 2 and len(unseen) and random.random() < self.sampling.lingering:
                time = random.choice(unseen)
                last = seen[np.abs(seen - time).argmin()]
            box = self.frames.boxes(instance.video, last)[instance.track]
            moments.append(_Moment(int(time), box, bool(time != last)))
        return moments

    def _pasted(self, instance: Instance, random: np.random.Generator) -> list[_Moment]:
        """Returns a pasted object that moves and grows, seen by a camera that may stand still."""
        looks, (rows, columns) = self._looks(instance, random, True), self.frames.dataset.size
        steps, length = np.arange(self.params.frames), len(self.frames.dataset[instance.video])
        times = random.integers(length) + steps * random.choice([0, 0, 1, -1])
        tall = min(rows, columns) * np.exp(random.uniform(*np.log(self.sampling.pasted_heights)))
        heights = tall * np.exp(random.normal(0, 0.08) * steps)
        top = (rows - tall) * random.uniform(0.25, 1)
        middles = columns * random.uniform(0.05, 0.95) + tall * random.normal(0, 0.25) * steps
        moments = []
        for step in steps:
            layer, bottom = looks(int(step)), top + 0.2 * tall + 0.8 * heights[step]
            box = box_of(layer, heights[step], bottom, np.clip(middles[step], 0, columns))
            moments.append(_Moment(int(np.clip(times[step], 0, length - 1)), box, layer=layer))
        return moments

    def _view(
        self, script: _Script, step: int, moment: _Moment, random: np.random.Generator
    ) -> TrainingSequence:
        (video, _, track), time, side = script.instance, moment.time, self.config.side
        is_real, whole = moment.layer is None, self.frames.whole
        image, box = self.frames.image(video, time).copy(), clipped(moment.box, whole)
        others = self.frames.others(video, time, track if is_real else None)
        own, hiding = np.zeros((2, *image.shape[:2]), np.float32)
        for in_front in (False, True):
            if in_front and moment.layer is not None:
                own = paste_into(image, moment.layer, moment.box)
            for bystander in (each for each in script.bystanders if each.in_front == in_front):
                layer, its_box = bystander.beside(moment.box, step)
                hiding = np.maximum(hiding, paste_into(image, layer, its_box) * in_front)
                others.append(clipped(its_box, whole))
        prior, frame = self._prior(script, step, moment, others, random)
        known = priors.of_others(np.reshape(others, (-1, 4)), box, prior, self.sampling, random)
        view, region = view_of(image, prior, known, self.config, frame, script.recolour)

        true_box = to_region(clipped(box * (not moment.is_gone), frame), region)
        returns = self.frames.returns(video, time, track) if is_real else None
        is_hidden, is_own = (crop(each, region, side) > 0.5 for each in (hiding, own))
        extent = (covered(box, region, side) if is_real else is_own) & view.in_frame
        unseen = is_hidden.copy()
        # Labels follow an object behind others. If no return lies on it, their boxes hide it.
        for other in others if is_real and not returns else ():
            unseen |= covered(other, region, side) & (other[2] > box[2])
        least = self.sampling.least_in_region * min(boxes.area(true_box), boxes.area(view.prior))
        labels = Labels(
            box=true_box.astype(np.float32),
            present=(boxes.area(true_box.clip(0, 1)) > least)
            & (np.sum(extent & ~unseen) > self.sampling.least_visible * extent.sum()),
            returns=_drawn(returns, region, side),
            covered=is_hidden,
            pasted=np.where(is_own & ~is_hidden, 1, -1).astype(np.int8) * (not is_real),
            metres=np.float32(returns.metres if returns else 0),
        )
        return TrainingSequence(view, labels)

    def _prior(
        self,
        script: _Script,
        step: int,
        moment: _Moment,
        others: Sequence[Box],
        random: np.random.Generator,
    ) -> priors.PriorInFrame:
        sampling, whole = self.sampling, self.frames.whole
        box = clipped(moment.box, whole)
        if moment.is_gone:
            return priors.lingering(box, whole, sampling, random)
        if script.stuck_on is not None and step >= self.params.frames / 2:
            stray = priors.astray(box, others, sampling, np.random.default_rng(script.stuck_on))
            return priors.usable(priors.jittered(stray, 0.05, random), whole, box)
        if script.entrance is not None:
            return priors.entering(box, whole, script.entrance[step], not step, sampling, random)
        if step % 2:
            return priors.hard(box, others, whole, sampling, random)
        return priors.easy(box, whole, sampling, random)

    def _looks(self, target: Instance, random: np.random.Generator, by_figure: bool) -> Looks:
        """Returns a real object's cutout or a drawn figure, which `by_figure` makes likely."""
        for _ in range(10 * (random.random() < (0.1 if by_figure else 0.6))):
            video, time, track = self.frames.choose(random)
            box, returns = (
                self.frames.boxes(video, time)[track],
                self.frames.returns(video, time, track),
            )
            if (video, track) != (target.video, target.track) and (
                returns or not self.frames.uses_depth
            ):
                points = returns.on if returns else _ellipse(box)
                if looks := cutout(
                    self.frames.image(video, time), box, points, self.sampling.least_fill
                ):
                    return looks
        picture = self.frames.image(*self.frames.choose(random)[:2])
        return functools.cache(Figure(picture, random, random.random() < self.sampling.people).at)


def _drawn(returns: ObjectReturns | None, region: Box, side: int) -> Int8[np.ndarray, "side side"]:
    drawn = np.zeros((side, side), np.int8)
    for points, label in [(returns.off, -1), (returns.on, 1)] if returns else []:
        cells = np.floor((points - region[:2]) / sides(region) * side).astype(int)
        drawn[tuple(cells[((cells >= 0) & (cells < side)).all(axis=1)].T)] = label
    return drawn


def _ellipse(box: Box) -> Float[np.ndarray, "points 2"]:
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    return boxes.centre(box) + np.stack([np.sin(angles), np.cos(angles)], axis=1) * sides(box) / 2


def _recolouring(random: np.random.Generator, shuffle: bool) -> Callable[[Image], Image]:
    """An episode has its own exposure and tint."""
    gamma = np.exp(random.normal(-0.1, 0.3))
    gains = np.exp(random.normal(0, 0.08, 3) + random.normal(0, 0.1))
    order = random.permutation(3) if shuffle and random.random() < 0.5 else np.arange(3)
    table = np.clip(255 * gains * np.linspace(0, 1, 256)[:, None, None] ** gamma, 0, 255)
    return lambda image: cv2.LUT(image, table.astype(np.uint8)).take(order, axis=-1)


def _mirrored(episode: TrainingSequence) -> TrainingSequence:
    def mirror(part: np.ndarray) -> np.ndarray:
        if part.ndim == 2:  # a box for each view
            return boxes.mirrored(part)
        return part[:, :, ::-1] if part.ndim > 2 else part

    return jax.tree.map(mirror, episode)
