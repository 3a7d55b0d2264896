"""The defaults are those of `savipp_dino`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from savipp_model.families.region.network.dinov2.config import Dinov2Config
from savipp_model.families.region.network.small_cnn.config import SmallCnnConfig
from savipp_model.families.region.settings import (
    LidarLabelConfig,
    LossConfig,
    SamplingConfig,
    TrackingConfig,
)
from savipp_model.interface import Checkpoint, ModelConfig, Target, require_positive

if TYPE_CHECKING:
    from savipp_model.families.region.network.model import RegionNetwork
    from savipp_model.layers.blocks import Builder

# Each has a `kind`, a `patch`, a `width`, a `checkpoint`, `for_inference` and `build`.
RegionEncoderConfig = Dinov2Config | SmallCnnConfig

PIXELS_TO_A_CELL = 4  # along each side of a region's mask


@dataclass(frozen=True, kw_only=True)
class RegionConfig(ModelConfig):
    encoder: RegionEncoderConfig = field(default_factory=Dinov2Config)
    cells: int = 12  # the encoder's tokens along a region's side
    context: float = 0.6  # what a region adds to its box's height and width, in their mean
    squeezed: int = 24  # the channels of a token that the corrector sees, besides its matches
    dropout: float = 0.5  # of those channels
    width: int = 64
    blocks: int = 4
    fine_width: int = 32
    fine_blocks: int = 2
    colours: bool = True  # whether a slot also compares colours with those that it remembers
    lidar: bool = True  # false learns from boxes and colours alone
    tracking: TrackingConfig = field(default_factory=TrackingConfig)
    sampling: SamplingConfig = field(default_factory=SamplingConfig)
    lidar_labels: LidarLabelConfig = field(default_factory=LidarLabelConfig)
    loss: LossConfig = field(default_factory=LossConfig)

    slots = 1 << 16  # no weight belongs to a slot, but a PNG holds no more ids
    takes_any_size = True
    conditional = True
    size_multiple = 1

    def __post_init__(self) -> None:
        require_positive(self, "cells", "context", "squeezed", "width", "blocks", "fine_width")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, got {self.dropout}")

    @property
    def side(self) -> int:
        """Is the side of a region's mask, in pixels."""
        return self.cells * PIXELS_TO_A_CELL

    @property
    def targets(self) -> tuple[Target, ...]:
        return ("depth",) if self.lidar else ()

    @property
    def losses(self) -> dict[str, Target | None]:
        from_boxes = (
            "background",
            "pasted",
            "middle",
            "extent",
            "colour",
            "boxes",
            "box_error",
            "presence",
        )
        from_depth: dict[str, Target | None] = {"depth": "depth", "distance": "depth"}
        return dict.fromkeys(from_boxes) | (from_depth if self.lidar else {})

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self.encoder.checkpoint(self.cells)

    def build(self, make: Builder, rematerialise: bool) -> RegionNetwork:
        from savipp_model.families.region.network.model import RegionNetwork

        return RegionNetwork(self, make, rematerialise)
