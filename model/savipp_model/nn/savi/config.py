"""The defaults are the paper's, for Waymo."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from savipp_model.nn.config import (
    BackboneConfig,
    ModelConfig,
    Target,
    TransformerConfig,
    require_positive,
)

if TYPE_CHECKING:
    from savipp_model.nn.layers import Builder
    from savipp_model.nn.savi.model import Savi


@dataclass(frozen=True, kw_only=True)
class EncoderConfig:
    backbone: BackboneConfig = field(default_factory=BackboneConfig)
    mlp: int = 64
    transformer: TransformerConfig = field(default=TransformerConfig(layers=4, qkv=64))


@dataclass(frozen=True, kw_only=True)
class CorrectorConfig:
    qkv: int = 256
    iterations: int = 1
    mlp: int = 0

    def __post_init__(self) -> None:
        require_positive(self, "qkv", "iterations")


@dataclass(frozen=True, kw_only=True)
class DecoderConfig:
    """With "conv", stride 2 is an up layer. With "patches", layers are dense and each cell of the
    grid gives a square patch, whose side is the product of the strides."""

    kind: Literal["conv", "patches"] = "conv"
    widths: tuple[int, ...] = (64, 64, 64, 64)
    strides: tuple[Literal[1, 2], ...] = (2, 2, 2, 2)
    targets: tuple[Target, ...] = ("depth",)
    first_depth: float = 0  # the metres predicted before any training

    def __post_init__(self) -> None:
        require_positive(self, "widths")
        if len(self.widths) != len(self.strides) or not self.targets:
            raise ValueError("a decoder needs a stride for each width, and a target")

    @property
    def stride(self) -> int:
        return math.prod(self.strides)


@dataclass(frozen=True, kw_only=True)
class ReadoutConfig:
    hidden: int = 256
    loss: Literal["huber", "l1"] = "huber"


class Falloff(NamedTuple):
    """The logit `peak - steepness * ln(1 + tightness * r²)`, with r in half-sizes of a box."""

    peak: float
    steepness: float
    tightness: float


@dataclass(frozen=True, kw_only=True)
class AnchorConfig:
    # Attention starts inside the box, and then reaches further, to find an object that has moved.
    first_attention: Falloff = field(default=Falloff(1.0, 6.0, 1.5))
    attention: Falloff = field(default=Falloff(1.0, 3.0, 1.0))
    masks: Falloff = field(default=Falloff(5.0, 6.0, 0.7))
    match_look: bool = True  # learn to seek tokens like those that the slot first saw

    def __post_init__(self) -> None:
        if min(f.tightness for f in (self.first_attention, self.attention, self.masks)) < 0:
            raise ValueError("a falloff's tightness, its third number, cannot be negative")


@dataclass(frozen=True, kw_only=True)
class SaviConfig(ModelConfig):
    """Without a decoder, the box readout trains the whole model: the supervised baseline.
    Without an encoder as well, the model sees no video: box propagation."""

    slots: int = 11
    slot_width: int = 128
    init: Literal["boxes", "learned"] = "boxes"
    init_hidden: int = 256
    encoder: EncoderConfig | None = field(default_factory=EncoderConfig)
    corrector: CorrectorConfig = field(default_factory=CorrectorConfig)
    predictor: TransformerConfig = field(default=TransformerConfig(layers=1, qkv=256))
    decoder: DecoderConfig | None = field(default_factory=DecoderConfig)
    readout: ReadoutConfig | None = field(default_factory=ReadoutConfig)
    # Our additions, both off in the paper's rows.
    anchored: bool = False
    anchors: AnchorConfig = field(default_factory=AnchorConfig)
    contrast: float = 0  # the weight of the slot-contrast loss

    def __post_init__(self) -> None:
        require_positive(self, "slots", "slot_width", "init_hidden")
        if self.decoder is None and self.readout is None:
            raise ValueError("a model with no decoder and no readout has nothing to learn from")
        if self.encoder is None and (self.decoder or self.anchored):
            raise ValueError("a decoder and anchors need an encoder")
        if self.init == "learned" and self.readout:
            raise ValueError("learned slots have no boxes to read out: set readout: null")
        if self.predictor.layers != 1:
            raise ValueError("the predictor has one layer")

    @property
    def conditional(self) -> bool:
        return self.init == "boxes"

    @property
    def targets(self) -> tuple[Target, ...]:
        return self.decoder.targets if self.decoder else ()

    @property
    def losses(self) -> dict[str, Target | None]:
        others = ["boxes"] * bool(self.readout) + ["contrast"] * bool(self.contrast)
        return super().losses | dict.fromkeys(others)

    @property
    def size_multiple(self) -> int:
        encoder = self.encoder.backbone.stride if self.encoder else 1
        return math.lcm(encoder, self.decoder.stride if self.decoder else 1)

    def build(self, make: Builder, rematerialise: bool) -> Savi:
        from savipp_model.nn.savi.model import Savi

        return Savi(self, make, rematerialise)
