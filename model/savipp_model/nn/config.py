"""The sizes and switches of each model. The defaults are the paper's, for Waymo."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Target = Literal["depth", "flow", "rgb"]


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
class SaviConfig:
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
    def size_multiple(self) -> int:
        """What the frame's height and width must be multiples of."""
        encoder = self.encoder.backbone.stride if self.encoder else 1
        return math.lcm(encoder, self.decoder.stride if self.decoder else 1)


@dataclass(frozen=True, kw_only=True)
class SimoneConfig:
    target: Literal["rgb", "depth"] = "rgb"
    slot_grid: tuple[int, int] = (4, 4)
    convolutions: tuple[int, ...] = (128, 128, 128, 128)
    transformer: TransformerConfig = field(default=TransformerConfig(layers=4, heads=5, qkv=320))
    latent: int = 32
    decoder: tuple[int, ...] = (512, 512, 512, 512, 512)
    subsample: int = 4  # training decodes one pixel in this many, along each axis
    likelihood_weight: float = 0.2
    sigma: float = 0.08
    object_kl: float = 1e-5
    frame_kl: float = 1e-4
    # Ours: normalise each slot's mask logits apart, so that no slot can win every pixel.
    level_slots: bool = False

    conditional = False

    def __post_init__(self) -> None:
        require_positive(self, "slot_grid", "convolutions", "decoder", "subsample", "sigma")

    @property
    def slots(self) -> int:
        return math.prod(self.slot_grid)

    @property
    def targets(self) -> tuple[Target, ...]:
        return (self.target,)

    @property
    def size_multiple(self) -> int:
        return math.lcm(2 ** len(self.convolutions) * math.lcm(*self.slot_grid), self.subsample)


@dataclass(frozen=True, kw_only=True)
class RandomWalkConfig:
    slots: int = 24
    backbone: BackboneConfig = field(
        default=BackboneConfig(strides=(1, 2, 2, 1), blocks=(2, 2, 2, 2), root_stride=2)
    )
    embedding: int = 128
    patch: int = 32  # pixels; patches overlap by half
    temperature: float = 0.001
    edge_dropout: float = 0
    # Propagating labels at test time:
    test_temperature: float = 0.5
    neighbours: int = 10
    radius: int = 12  # feature cells
    context: int = 20  # frames, besides the first

    conditional = True
    targets = ()

    def __post_init__(self) -> None:
        require_positive(self, "slots", "patch", "temperature", "test_temperature", "neighbours")

    @property
    def size_multiple(self) -> int:
        return self.backbone.stride


@dataclass(frozen=True, kw_only=True)
class ForecasterConfig:
    classes: int = 2  # set from the dataset; no weight depends on it
    context: int = 4  # maps seen
    stride: int = 1  # pixels to a cell of the grid on which motion is measured
    width: int = 24

    slots = 1
    conditional = False
    targets = ()
    size_multiple = 1

    def __post_init__(self) -> None:
        require_positive(self, "classes", "stride", "width")
        if self.context < 2:
            raise ValueError("motion needs a context of 2 maps or more")


ModelConfig = SaviConfig | SimoneConfig | RandomWalkConfig | ForecasterConfig
