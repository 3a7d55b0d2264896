"""How clips are scored."""

from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from savipp_core.params import Record, given, read_row, read_section, validate


class EvaluateParams(Record, frozen=True):
    frames: int = Field(default=10, ge=2)  # a window's length; its first frame is not scored
    objects: int | None = Field(default=None, ge=1)  # at most; by default a model's slots, or 10
    horizons: tuple[PositiveInt, ...] = Field(default=(1, 2, 5, 10), min_length=1)  # forecasts
    context: int = Field(default=4, ge=1)  # forecasts: the maps before the first one predicted
    batch_size: int = Field(default=4, ge=1)
    workers: int = Field(default=0, ge=0)
    untrained: bool = False  # also score the model's initial weights


def evaluate_params(params: Path | None, row: str, **flags: Any) -> EvaluateParams:
    layers = read_section(params, "evaluate") | read_row(params, row).evaluate | given(**flags)
    return validate(EvaluateParams, layers, "evaluate settings")
