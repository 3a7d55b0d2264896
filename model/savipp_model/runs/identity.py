"""The code that a job uses for one model, and for no other."""

from collections.abc import Iterator
from typing import Any

from savipp_core.code_identity import Code
from savipp_model.families.registry import PRESETS
from savipp_model.runs.settings import Settings

_TRAINING = "savipp_model.training.train.train"
# A job reaches its own family as a value, and the others only through the registry.
_REGISTRY = "savipp_model.families.registry"
_NOT_LEARNING = (
    *(f"savipp_model.training.{name}" for name in ("logs", "resuming", "trial", "validation")),
    *(f"savipp_model.runs.{name}" for name in ("job", "backend", "settings.RuntimeParams")),
    *(f"savipp_evaluation.scoring.{name}" for name in ("params", "validation_callback")),
)


def training_code(settings: Settings, entry: str = _TRAINING) -> Code:
    family = settings.family
    return _code(entry, [settings], [family.examples, family.fit], _NOT_LEARNING)


def code_using(entry: str, models: list[Settings], *baselines: str) -> Code:
    """Returns the code of a job that runs these trained models and baselines."""
    parts = [part for each in models for part in (each.family.tracker, each.family.forecast)]
    without = () if models else ("savipp_model.runs.trained",)
    return _code(entry, models, parts, without)._replace(chosen=baselines)


def _code(entry: str, models: list[Settings], parts: list[Any], without: tuple[str, ...]) -> Code:
    used = {name for each in models for name in _configs(each.model)}
    # A config names every encoder that it could have, and a user's code may use any of them.
    others = {name for preset in PRESETS.values() for name in _configs(preset.model)} - used
    entries = sorted({*used, *map(_full_name, filter(None, parts))})
    return Code(
        (entry, *entries),
        (),
        (_REGISTRY, *without, *(() if any(each.user_code for each in models) else sorted(others))),
    )


def _configs(config: Any) -> Iterator[str]:
    """Yields the classes of a model's config, and of its encoder's if that builds itself."""
    for part in (config, *vars(config).values()):
        yield from map(_full_name, type(part).__mro__ if hasattr(part, "build") else ())


def _full_name(definition: Any) -> str:
    return f"{definition.__module__}.{definition.__name__}"
