"""What decides a run's weights: a preset, then a params file, then flags."""

import dataclasses
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from savipp_core.params import Params, Record, given, merge, validate
from savipp_core.user_code import UserCode
from savipp_model.data.params import ClipParams
from savipp_model.interface import Family, ModelConfig
from savipp_model.runs.presets import code_of, preset_named


class TrainParams(ClipParams, frozen=True):
    steps: int = Field(default=500_000, ge=0)
    optimiser: Literal["adam", "muon"] = "adam"
    learning_rate: float = Field(default=2e-4, gt=0)
    warmup_steps: int = Field(default=2500, ge=0)
    decay: Literal["cosine", "step", "linear"] = "cosine"
    weight_decay: float = Field(default=0, ge=0)  # decoupled, as in AdamW
    max_gradient_norm: float | None = Field(default=0.05, gt=0)
    frozen: tuple[str, ...] = ()  # patterns of the weights that are not trained, as `encoder/*`
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # auto: bfloat16 on accelerators


class RuntimeParams(Record, frozen=True):
    """How a run uses its machines. None of it changes what is learned, beyond rounding."""

    workers: int | None = Field(default=None, ge=0)  # loader processes; by default none on a CPU
    accumulate: int = Field(default=1, ge=1)
    rematerialise: bool = False
    checkpoint_every: int = Field(default=1000, ge=1)  # steps
    validation_batches: int = Field(default=4, ge=0)  # for the validation loss
    validation_clips: int = Field(default=4, ge=0)  # for scores and pictures
    bucket: str | None = Field(default=None, pattern="^gs://.")  # train there, and copy the result


class Settings(NamedTuple):
    name: str  # in the tables
    row: str
    preset: str
    family: Family
    model: ModelConfig
    train: TrainParams
    user_code: UserCode | None = None


def load_settings(
    params: Params,
    row: str,
    base: ModelConfig | None = None,
    folder: Path | None = None,
    **flags: Any,
) -> Settings:
    """Returns the settings of a row of a params file. A preset's name will do for a row.

    `base` takes the place of the preset's model. A user's own preset is sought in `folder`.
    """
    spec = params.row(row)
    overrides = dict(spec.model)
    name = str(overrides.pop("preset", row))
    family, model, recipe = preset_named(name, folder)
    base = base if base and type(base) is type(model) else model
    model = validate(type(base), merge(dataclasses.asdict(base), overrides), "model settings")
    layers = dict(recipe) | params.section("train") | spec.train | given(**flags)
    train = validate(TrainParams, layers, "train settings")
    return Settings(spec.name or row, row, name, family, model, train, code_of(name, folder))
