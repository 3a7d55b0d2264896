"""The forecaster's sizes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from savipp_model.nn.config import (
    ModelConfig,
    require_positive,
)

if TYPE_CHECKING:
    from savipp_model.nn.forecaster.model import Forecaster
    from savipp_model.nn.layers import Builder


@dataclass(frozen=True, kw_only=True)
class ForecasterConfig(ModelConfig):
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

    def build(self, make: Builder, rematerialise: bool) -> Forecaster:
        from savipp_model.nn.forecaster.model import Forecaster

        return Forecaster(self, make, rematerialise)
