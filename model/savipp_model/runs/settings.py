"""What decides a run's weights: a preset, then a params file, then flags."""

import dataclasses
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from savipp_core.errors import SavippError
from savipp_core.params import given, read_row, read_section, validate
from savipp_model.data.params import ClipParams
from savipp_model.nn.config import ModelConfig
from savipp_model.nn.presets import PRESETS


class TrainParams(ClipParams, frozen=True):
    steps: int = Field(default=500_000, ge=0)
    optimiser: Literal["adam", "muon"] = "adam"
    learning_rate: float = Field(default=2e-4, gt=0)
    warmup_steps: int = Field(default=2500, ge=0)
    decay: Literal["cosine", "step"] = "cosine"
    max_gradient_norm: float | None = Field(default=0.05, gt=0)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # auto: bfloat16 on accelerators


_SMALL = {
    "steps": 1000,
    "batch_size": 4,
    "optimiser": "muon",
    "learning_rate": 0.01,
    "warmup_steps": 50,
    "crop_cover": 1,
    "flip": True,
}
# Where a preset's usual recipe is not the paper's Waymo one.
_RECIPES: dict[str, dict[str, Any]] = {
    "savipp_lite": _SMALL
    | {"steps": 600, "learning_rate": 0.02, "warmup_steps": 80, "shuffle_colours": True},
    "simone_lite": _SMALL | {"learning_rate": 0.005},
    "crw_lite": _SMALL | {"learning_rate": 0.003},
    "forecaster": _SMALL | {"frames": 14, "max_gradient_norm": 1.0},
}


class Settings(NamedTuple):
    name: str  # in the tables
    row: str
    preset: str
    model: ModelConfig
    train: TrainParams


def load_settings(params: Path | None, row: str, **flags: Any) -> Settings:
    """The settings of a row of a params file. A preset's name will do for a row."""
    spec = read_row(params, row)
    overrides = dict(spec.model)
    preset = overrides.pop("preset", row)
    model = model_config(preset, overrides)
    layers = _RECIPES.get(preset, {}) | read_section(params, "train") | spec.train | given(**flags)
    return Settings(
        spec.name or row, row, preset, model, validate(TrainParams, layers, "train settings")
    )


def model_config(preset: str, overrides: dict[str, Any]) -> ModelConfig:
    if not isinstance(preset, str) or preset not in PRESETS:
        raise SavippError(
            f"'{preset}' is neither a row with a model.preset nor one of the presets: "
            f"{', '.join(PRESETS)}."
        )
    fields = _merge(dataclasses.asdict(PRESETS[preset]), overrides)
    return validate(type(PRESETS[preset]), fields, "model settings")


def _merge(base: Any, overrides: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {key: _merge(base.get(key), value) for key, value in overrides.items()}
