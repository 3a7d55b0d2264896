"""The defaults are those of the SAVi++ paper's baseline."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from savipp_model.interface import ModelConfig, require_positive
from savipp_model.layers.config import BackboneConfig

if TYPE_CHECKING:
    from savipp_model.families.crw.model import RandomWalk
    from savipp_model.layers.blocks import Builder


@dataclass(frozen=True, kw_only=True)
class RandomWalkConfig(ModelConfig):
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

    def build(self, make: Builder, rematerialise: bool) -> RandomWalk:
        from savipp_model.families.crw.model import RandomWalk

        return RandomWalk(self, make, rematerialise)
