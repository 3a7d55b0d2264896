"""How training clips are drawn."""

from typing import Literal

from pydantic import Field

from savipp_core.params import Record
from savipp_model.interface import Target

ClassOrder = Literal["original", "first", "second"]


class ClipParams(Record, frozen=True):
    """The defaults are the paper's, for Waymo."""

    seed: int = Field(default=0, ge=0, lt=2**31)
    batch_size: int = Field(default=64, ge=1)
    frames: int = Field(default=6, ge=2)
    aligned_windows: bool = False  # start clips at multiples of `frames`, as SAVi does on MOVi
    crop_cover: float = Field(
        default=0.75, gt=0, le=1
    )  # the least share of the frame; 1 is no crop
    flip: bool = False  # mirror half the clips
    shuffle_colours: bool = False  # put each clip's colour channels in a random order
    noise_cm: float = Field(default=0, ge=0)
    points_percent: float = Field(default=100, gt=0, le=100)
    class_order: ClassOrder = "original"
    skip_unusable: bool = False  # leave out videos that give no clip, instead of refusing them
    without_targets: tuple[Target, ...] = ()  # their losses are not fed
    # For region models: how many episodes are held at a time, and how often each is drawn from.
    episodes: int = Field(default=1000, ge=1)
    reuse: int = Field(default=12, ge=1)
