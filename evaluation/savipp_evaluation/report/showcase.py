"""A clip as the player shows it: its frames, the truth, and what each row made of it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Integer, UInt8

from savipp_core import boxes, pictures
from savipp_core.images import Image

MODELS_RUN = 6  # at most, for what is not kept with their scores: depth, and forecasts
DEPTH_LEVELS = np.geomspace(2, 100, 47)  # metres; so few keep the pictures small


class Layer(NamedTuple):
    """Holds pictures to lay over a clip's frames, as numbers of colours."""

    numbers: UInt8[np.ndarray, "time height width"]
    colours: UInt8[np.ndarray, "count 4"]

    def over(self, frame: Image, time: int) -> Image:
        return pictures.blend(frame, self.colours[self.numbers[time]])


class Pane(NamedTuple):
    layers: Mapping[str, Layer]  # the first is shown at the start
    captions: Sequence[str]  # one for each frame, or one for all
    boxes: Float[np.ndarray, "time objects 4"] | None = None
    missing: Mapping[str, str] = {}  # why it lacks a layer that others have


class Mistake(NamedTuple):
    """One of a row's worst objects."""

    row: int
    place: int  # in that row's ranking, from the worst
    name: str
    track: str
    metric: str
    score: float
    reason: str  # the one that cost it the most
    frame: int  # the worst one with that reason
    scores: Float[np.ndarray, " time"]  # NaN in a frame that is not scored
    reasons: Sequence[str]
    true: Bool[np.ndarray, "time height width"]
    predicted: Bool[np.ndarray, "time height width"]


class Showcase(NamedTuple):
    rank: str | None  # among the featured run's clips; None if it is here for a mistake
    video: str
    start: int
    frames: UInt8[np.ndarray, "time height width 3"]
    truth: Pane
    rows: Sequence[Pane]  # the featured run's is the first
    mistakes: Sequence[Mistake] = ()

    @property
    def telling_frame(self) -> int:
        """Returns the last frame that still has half of the objects, since they drive away."""
        if self.truth.boxes is None:
            return len(self.frames) - 1
        counts = boxes.is_present(self.truth.boxes).sum(axis=1)
        return max(int(np.flatnonzero(2 * counts >= counts[0])[-1]), 1)


def mask_layer(masks: Integer[np.ndarray, "time height width"]) -> Layer:
    numbers = masks.astype(np.uint8, copy=False)  # the palette has 256 colours, and then repeats
    return Layer(numbers, pictures.mask_layer(np.arange(int(numbers.max()) + 1), 0.55))


def depth_layer(metres: Float[np.ndarray, "time height width"]) -> Layer:
    """Pixels with no depth are clear. A model's depth below zero is drawn as the nearest."""
    levels = np.searchsorted(DEPTH_LEVELS[:-1], metres) + 1
    return Layer((levels * (np.abs(metres) > 0)).astype(np.uint8), depth_colours())


def depth_colours() -> UInt8[np.ndarray, "count 4"]:
    return pictures.depth_layer(np.concatenate([[0], DEPTH_LEVELS]))


def picks(count: int) -> list[tuple[str, int]]:
    """Returns places in a ranking from best to worst. The quartiles show what is usual."""
    named = {count // 4: "Better quartile", 3 * count // 4: "Worse quartile", count // 2: "Median"}
    named |= {1: "Second best", count - 2: "Second worst", count - 1: "Worst", 0: "Best"}
    return [(named[place], place) for place in sorted(named) if 0 <= place < count]


def median_of(clips: Sequence[Showcase]) -> Showcase:
    """Among fewer than five clips, the middle one has another name."""
    return next((clip for clip in clips if clip.rank == "Median"), clips[len(clips) // 2])
