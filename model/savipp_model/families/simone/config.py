"""The defaults are those of the SAVi++ paper's baseline."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from savipp_model.interface import ModelConfig, Target, require_positive
from savipp_model.layers.config import TransformerConfig

if TYPE_CHECKING:
    from savipp_model.families.simone.model import Simone
    from savipp_model.layers.blocks import Builder


@dataclass(frozen=True, kw_only=True)
class SimoneConfig(ModelConfig):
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

    def build(self, make: Builder, rematerialise: bool) -> Simone:
        from savipp_model.families.simone.model import Simone

        return Simone(self, make, rematerialise)
