"""The defaults are DINOv2-small's."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from savipp_model.interface import Checkpoint, require_positive

if TYPE_CHECKING:
    from savipp_model.families.region.network.dinov2.model import Dinov2
    from savipp_model.layers.blocks import Builder


@dataclass(frozen=True, kw_only=True)
class Dinov2Config:
    kind: Literal["dinov2"] = "dinov2"
    repository: str = "facebook/dinov2-small"
    revision: str = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
    sha256: str = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
    channels: int = 384
    heads: int = 6
    patch: int = 14
    taps: tuple[int, ...] = (9,)  # the layers whose outputs are used; later ones are not run
    # The type of the products' operands; sums are float32. auto: bfloat16 where that is faster.
    products: Literal["auto", "bfloat16", "float32"] = "auto"

    def __post_init__(self) -> None:
        require_positive(self, "channels", "heads", "patch", "taps")
        if self.channels % self.heads:
            raise ValueError("channels must be a multiple of heads")

    @property
    def width(self) -> int:
        return self.channels * len(self.taps)

    def checkpoint(self, cells: int) -> Checkpoint:
        from savipp_model.families.region.network.dinov2.checkpoint import convert

        for_us = functools.partial(convert, config=self, cells=cells)
        return Checkpoint(self.repository, self.revision, self.sha256, for_us)

    def for_inference(self, weights: dict[str, Any]) -> dict[str, Any]:
        from savipp_model.families.region.network.dinov2.model import rounded

        return rounded(weights, self)

    def build(self, cells: int, make: Builder) -> Dinov2:
        from savipp_model.families.region.network.dinov2.model import Dinov2

        return Dinov2(self, cells, make)
