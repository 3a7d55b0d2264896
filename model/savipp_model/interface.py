"""All that the other folders know of a model: its family, its config and its tracker.

Nothing here imports JAX, so that planning a study is quick.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Integer, Key, PRNGKeyArray, UInt8

    AnyArray = Any  # NumPy's on the host, and JAX's on a device

Size = tuple[int, int]  # height, width
Target = Literal["depth", "flow", "rgb"]
CHANNELS: dict[Target, int] = {"depth": 1, "flow": 3, "rgb": 3}


def require_positive(config: object, *names: str) -> None:
    for name in names:
        value = getattr(config, name)
        if min(value if isinstance(value, tuple) else (value,), default=0) <= 0:
            raise ValueError(f"{name} must be above 0, got {value}")


class Checkpoint(NamedTuple):
    """A model's pretrained weights: one exact safetensors file on the Hugging Face Hub."""

    repository: str
    revision: str
    sha256: str
    convert: Callable[[Mapping[str, Any]], dict[str, Any]]  # its arrays, to our encoder's


class ModelConfig:
    """The base of each model's config, which is a frozen dataclass of its settings."""

    if TYPE_CHECKING:  # each is a field, a property or a constant, as suits the model
        __dataclass_fields__: ClassVar[dict[str, Any]]

        @property
        def slots(self) -> int:
            """Is one more than the number of objects that it can follow."""

        @property
        def conditional(self) -> bool:
            """Says whether it starts from boxes."""

        @property
        def targets(self) -> tuple[Target, ...]:
            """Names what training needs of a dataset, besides its frames and boxes."""

        @property
        def size_multiple(self) -> int:
            """Is what the frame's height and width must be multiples of."""

    @property
    def takes_any_size(self) -> bool:
        """Says whether it may be scored on frames of another size than it was trained at."""
        return False

    @property
    def compares_clips(self) -> bool:
        """Says whether a loss needs the whole batch at once."""
        return False

    def input_size(self, size: Size) -> Size:
        """Returns the size at which the network sees the frames of a dataset of this size."""
        return size

    @property
    def losses(self) -> dict[str, Target | None]:
        """Gives the target that each loss needs, or None if frames and boxes are enough."""
        return {target: target for target in self.targets}

    @property
    def checkpoint(self) -> Checkpoint | None:
        """Says where its encoder starts from, if not from random weights."""
        return None

    def build(self, make: Any, rematerialise: bool) -> Any:
        """Returns the Flax module, which is a `Network`. `make` is a `Builder` of layers."""
        raise NotImplementedError


class Batch(NamedTuple):
    """A batch of training clips. What a model does not use is None."""

    video: Float[AnyArray, "batch time height width 3"] | None = None  # in 0..1
    boxes: Float[AnyArray, "batch time objects 4"] | None = None
    depth: Float[AnyArray, "batch time height width"] | None = None  # metres; 0 for no return
    flow: Float[AnyArray, "batch time height width 3"] | None = None  # as colours


class Keys(NamedTuple):
    """A step's random keys. A clip's own are the same however the batch is split."""

    shared: PRNGKeyArray
    clips: Key[Array, " batch"]


class Losses(NamedTuple):
    """The losses have a value for each clip, so that a bad one can be named."""

    terms: dict[str, Float[Array, " batch"]]  # training minimises their sum
    notes: dict[str, Float[Array, " batch"]]  # only logged


class Predictions(NamedTuple):
    """What a network says of whole frames. Slot 0 is the background, and slot k the k-th box's."""

    logits: Float[AnyArray, "*time slots height width"] | None = None
    boxes: Float[AnyArray, "*time objects 4"] | None = None
    presence: Float[AnyArray, "*time objects"] | None = None  # a logit
    depth: Float[AnyArray, "*time height width"] | None = None  # metres
    slots: Float[AnyArray, "*time slots width"] | None = None


class Network(Protocol):
    """Every network has `losses`. One that sees whole frames is tracked through the rest."""

    streams: bool  # whether a video may come in chunks

    def losses(self, batch: Any, keys: Keys) -> Losses:
        """Takes a `Batch`, unless its family has examples of its own."""

    def start(self, boxes: Float[Array, "batch objects 4"], size: Size) -> Any:
        """Returns the state before the first frame, as arrays shaped (batch, slots, ...)."""

    def advance(
        self, video: Float[Array, "batch time height width 3"], state: Any
    ) -> tuple[Predictions, Any]:
        """Returns the predictions, with batch and time axes, and the next state."""


class Clip(NamedTuple):
    """All that a tracker is given of a clip. Only the k-means baselines read depth or flow."""

    frames: Iterable[UInt8[np.ndarray, "height width 3"]]
    boxes: Float[np.ndarray, "objects 4"]  # in the first frame, and all zero for an unused number
    depth: Float[np.ndarray, "time height width"] | None = None
    flow: Float[np.ndarray, "time height width 2"] | None = None
    name: str = "your video"
    starts: Integer[np.ndarray, " objects"] | None = None  # each box's frame, if not the first

    @property
    def first_boxes(self) -> dict[int, Float[np.ndarray, "4"]]:
        """Gives the boxes that are in use, by their objects' numbers."""
        return {k: box for k, box in enumerate(self.boxes, 1) if (box[2:] > box[:2]).all()}


class FrameTracks(NamedTuple):
    """One frame's objects, at that frame's size. Object k has mask value k and box k - 1."""

    masks: Integer[np.ndarray, "height width"]
    objects: frozenset[int]  # those whose tracks have not ended
    boxes: Float[np.ndarray, "objects 4"] | None = None
    depth: Float[np.ndarray, "height width"] | None = None  # metres
    slots: Float[np.ndarray, "slots width"] | None = None
    confidence: Float[np.ndarray, " slots"] | None = None  # in 0..1, the background's first


class Tracks(NamedTuple):
    """The arrays of several `FrameTracks`, stacked over time."""

    masks: Integer[np.ndarray, "time height width"]
    boxes: Float[np.ndarray, "time objects 4"] | None = None
    depth: Float[np.ndarray, "time height width"] | None = None
    slots: Float[np.ndarray, "time slots width"] | None = None
    confidence: Float[np.ndarray, "time slots"] | None = None

    @staticmethod
    def of(frames: Iterable[FrameTracks]) -> Tracks:
        masks, _, *others = zip(*frames, strict=True)
        return Tracks(np.stack(masks), *(None if x[0] is None else np.stack(x) for x in others))


class Tracker:
    """Models, baselines and a user's function all sit behind this.

    An online tracker has `start` and `step`. One that needs a whole clip overrides `track` instead.
    """

    online = True
    conditional = (
        True  # whether it starts from boxes; if not, mask value 0 is a slot like any other
    )
    takes_starts = False  # whether `track` follows objects that start after a clip's first frame
    capacity: int | None = None  # the most objects that `step` follows at once
    allows_threads = True  # whether several videos may be tracked at the same time

    def start(self, objects: int = 0) -> Any:
        """Returns the state before the first frame. Results have room for at least `objects`."""
        raise NotImplementedError

    def step(
        self,
        state: Any,
        frame: UInt8[np.ndarray, "height width 3"],
        boxes: Mapping[int, Float[np.ndarray, "4"]],
        elapsed: float,
    ) -> tuple[FrameTracks, Any]:
        """Tracks one frame, and returns the next state. The given state is left as it was.

        `boxes` start or correct the objects of those numbers, from 1. `elapsed` is the time since
        the state's frame, in periods of the tracker's frame rate.
        """
        raise NotImplementedError

    def track(self, clip: Clip) -> Iterator[FrameTracks]:
        state, boxes = self.start(len(clip.boxes)), clip.first_boxes
        for frame in clip.frames:
            tracks, state = self.step(state, frame, boxes, 1)
            boxes = {}
            yield tracks

    def track_batch(self, clips: Sequence[Clip]) -> list[Tracks]:
        """Tracks clips of one shape. A tracker that gains from batches overrides this."""
        return [Tracks.of(self.track(clip)) for clip in clips]


class TrackerOptions(NamedTuple):
    """The defaults are the paper's protocol, which scoring follows. Whole videos free slots."""

    free_slots: bool = False  # a model with fixed slots ends a track once its object has gone


class TrainedNetwork(NamedTuple):
    architecture: Any  # a `layers.architecture.Architecture`
    weights: dict[str, Any]
    size: Size  # of the data that it was trained on
    train: Any  # the run's `train` settings

    @property
    def knows_depth(self) -> bool:
        """Says whether depth was among its targets. If not, its depth head is untrained."""
        return "depth" not in self.train.without_targets


class Family(NamedTuple):
    """One kind of model. Its parts are top-level functions, which a job's code identity names."""

    name: str
    # Given a dataset, an architecture, clip settings and the frozen weights, returns `Examples`.
    examples: Callable[..., Any]
    tracker: Callable[[TrainedNetwork, TrackerOptions], Tracker] | None = None
    # Given a trained network, past class maps, a horizon and the classes, returns future maps.
    forecast: Callable[..., Any] | None = None
    # Given a config and the training dataset, fills in the settings that are measured on it.
    # Given None for the dataset, it fills in those that make a step costliest.
    fit: Callable[[Any, Any], ModelConfig] | None = None
    # Given a config, clip settings, a dataset's size and a number of clips, returns a batch's
    # shapes. With them, `launch` counts a step's operations and memory before there is any data.
    batch_shapes: Callable[..., Any] | None = None


class Preset(NamedTuple):
    """A named model. A params file starts from one, and may override any of its settings."""

    family: Family
    model: ModelConfig
    recipe: Mapping[str, Any] = {}  # where its `train` settings are not the paper's, for Waymo
