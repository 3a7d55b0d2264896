"""The sizes of the layers that several families use."""

import math
from dataclasses import dataclass
from typing import Literal

from savipp_model.interface import require_positive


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
