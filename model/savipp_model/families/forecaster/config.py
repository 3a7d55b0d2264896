"""The forecaster's sizes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from savipp_model.interface import ModelConfig, require_positive

if TYPE_CHECKING:
    from savipp_model.families.forecaster.layered import LayeredForecaster
    from savipp_model.families.forecaster.whole_map.model import WholeMapForecaster
    from savipp_model.layers.blocks import Builder

_CELLS_HIGH = 60


@dataclass(frozen=True, kw_only=True)
class ForecasterConfig(ModelConfig):
    classes: int = 2  # set for each forecast; no weight depends on it
    context: int = 4  # maps seen
    stride: int = 0  # pixels to a cell of the grid on which motion is measured; 0 chooses
    width: int = 16
    # How many classes of a training example get a layer, from the largest. A stored run
    # with 0 has the whole-map network.
    layers: int = 12
    sway: float = 0.05  # of the map's height: how far training's camera is made to nod, at most

    slots = 1
    conditional = False
    targets = ()
    size_multiple = 1

    def __post_init__(self) -> None:
        require_positive(self, "classes", "width")
        if self.stride < (0 if self.layers else 1):
            raise ValueError(f"stride must be above 0, or 0 if there are layers, got {self.stride}")
        if self.context < 2:
            raise ValueError("motion needs a context of 2 maps or more")
        if not 0 <= self.sway <= 0.2:
            raise ValueError(f"sway must be from 0 to 0.2, got {self.sway}")
        if not 0 <= self.layers < 255:
            raise ValueError(f"layers must be from 0 to 254, got {self.layers}")

    def build(self, make: Builder, rematerialise: bool) -> LayeredForecaster | WholeMapForecaster:
        from savipp_model.families.forecaster.layered import LayeredForecaster
        from savipp_model.families.forecaster.whole_map.model import WholeMapForecaster

        return (LayeredForecaster if self.layers else WholeMapForecaster)(self, make)

    def for_height(self, height: int, trained_at: int) -> ForecasterConfig:
        """Sets the stride that keeps the grid of cells about as fine as it was in training."""
        in_training = self.stride or max(round(trained_at / _CELLS_HIGH), 1)
        return replace(self, stride=max(round(in_training * height / trained_at), 1))

    @property
    def lags(self) -> tuple[int, int, int]:
        """Returns how many maps back a layer's flow is measured.

        A short lag follows what is fast, and a long one averages out the labels' noise.
        """
        return 1, self.context // 2, self.context - 1
