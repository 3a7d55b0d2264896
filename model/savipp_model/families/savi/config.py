"""The defaults are the paper's, for Waymo."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from savipp_model.interface import ModelConfig, Target, require_positive
from savipp_model.layers.config import BackboneConfig, TransformerConfig

if TYPE_CHECKING:
    from savipp_model.families.savi.model import Savi
    from savipp_model.layers.blocks import Builder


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
    # Keys and values also hold each token's position features, and a slot is told the area it won.
    geometry: bool = False

    def __post_init__(self) -> None:
        require_positive(self, "qkv", "iterations")


@dataclass(frozen=True, kw_only=True)
class DecoderConfig:
    """The decoder's layers.

    With "conv", stride 2 is an up layer. With "patches", layers are dense and each cell of the
    grid gives a square patch, whose side is the product of the strides. With "bilinear", the two
    widths are those of the slot's hidden layer and of the position's.
    """

    kind: Literal["conv", "patches", "bilinear"] = "conv"
    widths: tuple[int, ...] = (64, 64, 64, 64)
    strides: tuple[Literal[1, 2], ...] = (2, 2, 2, 2)
    targets: tuple[Target, ...] = ("depth",)
    first_depth: float = 0  # the metres predicted before any training
    # In training, each slot's mask logits are shifted by Gaussian noise of this deviation. A blend
    # of two slots' depths then costs more than one slot's, so masks become sharp, and whole.
    mask_noise: float = 0

    def __post_init__(self) -> None:
        require_positive(self, "widths")
        if len(self.widths) != len(self.strides) or not self.targets:
            raise ValueError("a decoder needs a stride for each width, and a target")
        if self.kind == "bilinear" and self.strides != (1, 1):
            raise ValueError("a bilinear decoder has two widths, and the strides [1, 1]")

    @property
    def stride(self) -> int:
        return math.prod(self.strides)


@dataclass(frozen=True, kw_only=True)
class ReadoutConfig:
    hidden: int = 256
    layers: int = 1  # hidden ones
    loss: Literal["huber", "l1"] = "huber"
    presence: bool = False  # say whether the object is there by a logit, and not by a zero box

    def __post_init__(self) -> None:
        require_positive(self, "hidden", "layers")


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
    # Our additions, all off in the paper's full-size rows.
    height: int | None = None  # taller frames are shrunk to this, and their masks enlarged again
    frequencies: int = 0  # of the Fourier features of positions and boxes; 0 is the plain values
    background_slots: int = 0  # learned slots besides `slots`, whose masks count as slot 0's
    # The share of the frame, from its top, that no LiDAR reaches. The model neither sees nor
    # segments it. "auto" measures it on the training data.
    lidar_top: float | Literal["auto"] = 0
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
        if self.height is not None and self.height < self.size_multiple:
            raise ValueError(f"height must be at least {self.size_multiple}, got {self.height}")
        if min(self.frequencies, self.background_slots) < 0:
            raise ValueError("frequencies and background_slots cannot be negative")
        if self.lidar_top != "auto" and not 0 <= self.lidar_top < 1:
            raise ValueError(f"lidar_top must be at least 0 and below 1, got {self.lidar_top}")
        if self.anchored and (self.lidar_top or self.background_slots):
            raise ValueError("anchored slots need lidar_top: 0 and background_slots: 0")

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

    @property
    def takes_any_size(self) -> bool:
        return self.height is not None

    @property
    def compares_clips(self) -> bool:
        return bool(self.contrast)

    def input_size(self, size: tuple[int, int]) -> tuple[int, int]:
        if self.height is None:
            return size
        scale, multiple = min(self.height / size[0], 1), self.size_multiple
        height, width = (max(round(side * scale / multiple), 1) * multiple for side in size)
        return height, width

    def build(self, make: Builder, rematerialise: bool) -> Savi:
        from savipp_model.families.savi.model import Savi

        return Savi(self, make, rematerialise)
