"""What decides a run's weights: a preset, then a params file, then flags."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from pydantic import Field

from savipp_core.errors import SavippError
from savipp_core.params import Params, Record, given, merge, validate
from savipp_model.data.params import ClipParams
from savipp_model.nn.config import ModelConfig
from savipp_model.nn.presets import PRESETS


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
    model: ModelConfig
    train: TrainParams


def load_settings(
    params: Params, row: str, base: ModelConfig | None = None, **flags: Any
) -> Settings:
    """The settings of a row of a params file. A preset's name will do for a row.

    `base` takes the place of the preset's model, if it is of the same kind.
    """
    spec = params.row(row)
    overrides = dict(spec.model)
    preset = overrides.pop("preset", row)
    if not isinstance(preset, str) or preset not in PRESETS:
        raise SavippError(
            f"'{row}' is neither a preset nor a row whose model.preset names one. "
            f"The presets are {', '.join(PRESETS)}."
        )
    # Params files of 0.2.0 vary the paper's architecture, which `savipp_lite` had, under that name.
    if preset == "savipp_lite" and _fits(overrides, "savipp_small") > _fits(overrides, preset):
        preset = "savipp_small"
    if base is None or type(base) is not type(PRESETS[preset].model):
        base = PRESETS[preset].model
    model = validate(type(base), merge(dataclasses.asdict(base), overrides), "model settings")
    layers = dict(PRESETS[preset].recipe) | params.section("train") | spec.train | given(**flags)
    train = validate(TrainParams, layers, "train settings")
    return Settings(spec.name or row, row, preset, model, train)


def _fits(overrides: Mapping[str, Any], preset: str) -> bool:
    """Whether the preset's model has all these settings, and its encoder all of the encoder's."""
    fields = dataclasses.asdict(PRESETS[preset].model)
    encoder = overrides.get("encoder", {})
    of_encoder = encoder.keys() if isinstance(encoder, dict) else {"backbone"}  # SAVi's may be null
    return overrides.keys() <= fields.keys() and of_encoder <= fields["encoder"].keys()
