"""A clip as the player shows it: its frames, the truth, and what each row made of it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

from savipp_core import pictures


class Pane(NamedTuple):
    layers: Mapping[str, pictures.Layer]  # the first is shown at the start
    boxes: Float[np.ndarray, "time objects 4"] | None = None
    score: str = ""


class Mistake(NamedTuple):
    """One of a row's worst objects."""

    row: int
    place: int  # in that row's ranking, from the worst
    number: int  # among the clip's objects
    frame: int  # its worst
    label: str


class Showcase(NamedTuple):
    rank: str | None  # among the featured run's clips; None if it is here for a mistake
    video: str
    start: int
    frames: UInt8[np.ndarray, "time height width 3"]
    truth: Pane
    rows: Sequence[Pane]  # the featured run's is the first
    mistakes: Sequence[Mistake] = ()


def picks(count: int) -> list[tuple[str, int]]:
    """Places in a ranking from best to worst. The quartiles show what is usual."""
    named = {count // 4: "Better quartile", 3 * count // 4: "Worse quartile", count // 2: "Median"}
    named |= {1: "Second best", count - 2: "Second worst", count - 1: "Worst", 0: "Best"}
    return [(named[place], place) for place in sorted(named) if 0 <= place < count]
