"""How clips are scored."""

from typing import Any, Literal

from pydantic import Field, PositiveInt

from savipp_core.params import Params, Record, given, validate


class EvaluateParams(Record, frozen=True):
    protocol: Literal["windows", "videos", "backwards"] = "windows"  # the last two: whole videos
    size: str | None = Field(default=None, pattern=r"^\d+x\d+$")  # a study prepares the data at it
    frames: int = Field(default=10, ge=2)  # a window's length; its first frame is not scored
    objects: int | None = Field(default=None, ge=1)  # at most; by default the paper's number
    horizons: tuple[PositiveInt, ...] = Field(default=(1, 2, 5, 10), min_length=1)  # forecasts
    context: int = Field(default=4, ge=1)  # forecasts: the maps before the first one predicted
    batch_size: int = Field(default=4, ge=1)  # windows that are tracked together
    workers: int = Field(default=0, ge=0)  # threads; 0 is as many as suit the machine
    untrained: bool = False  # also score the model's initial weights
    any_rate: bool = False  # allow a frame rate that is far from the model's

    @property
    def steps_ahead(self) -> tuple[int, ...]:
        return tuple(sorted(set(self.horizons)))

    def asked(self) -> str:
        return self.model_dump_json(
            include={"protocol", "frames", "objects", "horizons", "context"}
        )


def evaluate_params(params: Params, row: str, **flags: Any) -> EvaluateParams:
    layers = params.section("evaluate") | params.row(row).evaluate | given(**flags)
    return validate(EvaluateParams, layers, "evaluate settings")
