"""What the models' configs share. No config imports JAX, so that planning a study is quick."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

Target = Literal["depth", "flow", "rgb"]
CHANNELS: dict[Target, int] = {"depth": 1, "flow": 3, "rgb": 3}


def require_positive(config: object, *names: str) -> None:
    for name in names:
        value = getattr(config, name)
        if min(value if isinstance(value, tuple) else (value,), default=0) <= 0:
            raise ValueError(f"{name} must be above 0, got {value}")


@dataclass(frozen=True, kw_only=True)
class BackboneConfig:
    """A ResNet's stages, a CNN's 5x5 layers, or patch layers followed by residual blocks."""

    kind: Literal["resnet", "cnn", "patches"] = "resnet"
    widths: tuple[int, ...] = (64, 128, 256, 512)
    strides: tuple[int, ...] = (1, 2, 2, 2)
    blocks: tuple[int, ...] = (3, 4, 6, 3)  # residual blocks at each width; a CNN has none
    root_stride: int = 1  # of a ResNet's first convolution
    overlap: bool = False  # patches are twice as wide as their stride

    def __post_init__(self) -> None:
        require_positive(self, "widths", "strides", "root_stride")
        if not len(self.widths) == len(self.strides) == len(self.blocks):
            raise ValueError("widths, strides and blocks must be equally long")
        if self.kind == "resnet" and any(width % 32 for width in self.widths):
            raise ValueError("a ResNet's widths must be multiples of 32, its number of norm groups")

    @property
    def stride(self) -> int:
        return self.root_stride * math.prod(self.strides)


@dataclass(frozen=True, kw_only=True)
class TransformerConfig:
    layers: int
    heads: int = 4
    qkv: int  # over all heads
    mlp: int = 1024

    def __post_init__(self) -> None:
        require_positive(self, "heads", "qkv", "mlp")
        if self.qkv % self.heads:
            raise ValueError("qkv must be a multiple of heads")


class Checkpoint(NamedTuple):
    """A model's pretrained weights: one exact safetensors file on the Hugging Face Hub."""

    repository: str
    revision: str
    sha256: str
    convert: Callable[[Mapping[str, Any]], dict[str, Any]]  # its arrays, to our encoder's


class ModelConfig:
    """The base of each model's config, which is a frozen dataclass."""

    if TYPE_CHECKING:  # each is a field, a property or a constant, as suits the model
        __dataclass_fields__: ClassVar[dict[str, Any]]

        @property
        def slots(self) -> int:
            """One more than the objects that it can follow."""

        @property
        def conditional(self) -> bool:
            """Whether it starts from boxes."""

        @property
        def targets(self) -> tuple[Target, ...]:
            """What training needs of a dataset, besides its frames and boxes."""

        @property
        def size_multiple(self) -> int:
            """What the frame's height and width must be multiples of."""

    takes_any_size = False  # of frames, whatever it was trained at

    def input_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """Returns the size at which the network sees the frames of a dataset of this size."""
        return size

    @property
    def losses(self) -> dict[str, Target | None]:
        """By name, the target that each loss needs. None stands for frames and boxes alone."""
        return {target: target for target in self.targets}

    @property
    def checkpoint(self) -> Checkpoint | None:
        """Where its encoder starts from, if not from random weights."""
        return None

    def build(self, make: Any, rematerialise: bool) -> Any:
        """The model, from a `Builder`. It implements `nn/interface.py`."""
        raise NotImplementedError
