"""What the trainer and the evaluation need of any model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int, Key, PRNGKeyArray

    AnyArray = Any  # NumPy's on the host, and JAX's on a device


class Batch(NamedTuple):
    """Training clips. What a model does not use is None."""

    video: Float[AnyArray, "batch time height width 3"] | None = None  # in 0..1
    boxes: Float[AnyArray, "batch time objects 4"] | None = None
    depth: Float[AnyArray, "batch time height width"] | None = None  # metres; 0 for no return
    flow: Float[AnyArray, "batch time height width 3"] | None = None  # as colours


class Keys(NamedTuple):
    """A step's random keys. A clip's own are the same however the batch is split."""

    shared: PRNGKeyArray
    clips: Key[Array, " batch"]


class Losses(NamedTuple):
    """Values for each clip, so that a bad one can be named."""

    terms: dict[str, Float[Array, " batch"]]  # training minimises their sum
    notes: dict[str, Float[Array, " batch"]]  # only logged


class Tracks(NamedTuple):
    """Slot 0 is the background, and slot k follows the k-th first-frame box."""

    masks: Int[AnyArray, "batch time height width"] | None = None
    boxes: Float[AnyArray, "batch time objects 4"] | None = None
    depth: Float[AnyArray, "batch time height width"] | None = None  # metres
    slots: Float[AnyArray, "batch time slots width"] | None = None
    confidence: Float[AnyArray, "batch time slots"] | None = None  # in 0..1


class Readings(NamedTuple):
    """What a model says of frames. `Tracks` follow from them."""

    logits: Float[AnyArray, "batch time slots height width"] | None = None
    boxes: Float[AnyArray, "batch time objects 4"] | None = None
    presence: Float[AnyArray, "batch time objects"] | None = None  # a logit
    depth: Float[AnyArray, "batch time height width"] | None = None
    slots: Float[AnyArray, "batch time slots width"] | None = None


class Trainable(Protocol):
    def losses(self, batch: Any, keys: Keys) -> Losses:
        """The batch is a `Batch`, unless this kind of model has examples of its own."""


class Tracking(Protocol):
    streams: bool  # whether a video may come in chunks

    def start(self, boxes: Float[Array, "batch objects 4"], size: tuple[int, int]) -> Any: ...
    def advance(
        self, video: Float[Array, "batch time height width 3"], state: Any
    ) -> tuple[Readings, Any]: ...
