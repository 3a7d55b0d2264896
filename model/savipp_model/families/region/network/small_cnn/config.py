from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from savipp_model.interface import require_positive

if TYPE_CHECKING:
    from savipp_model.families.region.network.small_cnn.model import SmallCnn
    from savipp_model.layers.blocks import Builder


@dataclass(frozen=True, kw_only=True)
class SmallCnnConfig:
    kind: Literal["small_cnn"] = "small_cnn"
    patch: int = 4  # pixels to a token
    width: int = 32
    blocks: int = 1

    def __post_init__(self) -> None:
        require_positive(self, "patch", "width")

    def checkpoint(self, cells: int) -> None:
        return None

    def for_inference(self, weights: dict[str, Any]) -> dict[str, Any]:
        return weights

    def build(self, cells: int, make: Builder) -> SmallCnn:
        from savipp_model.families.region.network.small_cnn.model import SmallCnn

        return SmallCnn(self, make)
