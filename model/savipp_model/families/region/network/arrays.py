"""What goes into a region model, and what comes out.

A region is the part of a frame around one slot's box, resampled to a square. Boxes here are
(top, left, bottom, right) as fractions of the region.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int8, UInt8

    from savipp_model.interface import AnyArray


class View(NamedTuple):
    """What a slot sees of one frame."""

    pixels: UInt8[AnyArray, "*n side side 3"]
    in_frame: Bool[AnyArray, "*n side side"]
    prior: Float[AnyArray, "*n 4"]  # the predicted box, or the given one in an object's first frame
    other_boxes: Bool[AnyArray, "*n side side 2"]  # other slots' boxes that end lower, and higher
    place: Float[AnyArray, "*n 4"]  # the prior as fractions of the frame
    # The encoder's input, or else its output, where it is frozen and has already been run.
    image: UInt8[AnyArray, "*n large large 3"] | None
    tokens: Float[AnyArray, "*n cells cells channels"] | None = None


class Labels(NamedTuple):
    """What boxes and LiDAR say of a view."""

    box: Float[AnyArray, "*n 4"]
    present: Bool[AnyArray, " *n"]
    returns: Int8[AnyArray, "*n side side"]  # 1 on the object, -1 off it, and 0 for no return
    covered: Bool[AnyArray, "*n side side"]  # by an object that was pasted in front
    pasted: Int8[AnyArray, "*n side side"]  # 1 on an object that was pasted, -1 off it, or all 0
    metres: Float[AnyArray, " *n"]  # 0 if unknown


class TrainingSequence(NamedTuple):
    """A training batch. Each example is a few views of one object, the first with its true box."""

    views: View
    labels: Labels


class Memory(NamedTuple):
    """A view as the slot remembers it, or several of them, token after token."""

    keys: Float[AnyArray, "n tokens channels"]  # of unit length
    mask: Float[AnyArray, "n tokens"]
    in_frame: Float[AnyArray, "n tokens"]
    offsets: Float[AnyArray, "n tokens 2"]  # from the centre of its box
    colours: Float[AnyArray, "n tokens bins"]  # histograms


class CropPrediction(NamedTuple):
    """What a slot makes of a view."""

    logits: Float[AnyArray, "*n side side"]
    box: Float[AnyArray, "*n 4"]
    log_error: Float[AnyArray, "*n 4"]  # what it expects of each edge, in sizes of the prior
    presence: Float[AnyArray, " *n"]  # a logit
    log_metres: Float[AnyArray, " *n"]
    vector: Float[AnyArray, "*n width"]
