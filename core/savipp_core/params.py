"""Reading params files: YAML 1.2, as DVC reads them, with unknown keys and wrong types refused."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from ruamel.yaml import YAML, YAMLError

from savipp_core.errors import SavippError, some_of

T = TypeVar("T")

SECTIONS = (
    "study",
    "data",
    "simulate",
    "prepare",
    "beam",
    "verify",
    "train",
    "runtime",
    "evaluate",
    "rows",
    "sweeps",
)


class Record(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Base of the parameter sections and of the JSON files that stages hand each other."""


def read_section(path: Path | None, section: str) -> dict[str, Any]:
    """One section of a params file, as written. No file or no section means no settings."""
    if path is None:
        return {}
    try:
        document = YAML(typ="safe", pure=True).load(path)
    except YAMLError as error:
        raise SavippError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(document, dict):
        raise SavippError(f"{path} must hold sections, such as '{section}:'")
    if unknown := [str(key) for key in document if key not in SECTIONS]:
        raise SavippError(
            f"{path}: unknown section {some_of(unknown)}. The sections are {', '.join(SECTIONS)}."
        )
    settings = document.get(section) or {}
    if not isinstance(settings, dict):
        raise SavippError(f"{path}: '{section}' must hold 'key: value' settings")
    return settings


def validate(kind: type[T], values: Mapping[str, Any], section: str) -> T:
    """Build a pydantic model or a dataclass, converting no value to another type."""
    # Strict JSON mode is the one that takes a list for a tuple, yet not "3" for 3.
    return parse_json(kind, json.dumps(values, default=str), section)


def parse_json(kind: type[T], text: str | bytes, origin: str) -> T:
    try:
        return TypeAdapter(kind).validate_json(text, strict=True, extra="forbid")
    except ValidationError as error:
        problems = "; ".join(_describe(problem) for problem in error.errors()[:5])
        raise SavippError(f"{origin}: {problems}") from None


def load_section(kind: type[T], path: Path | None, section: str, **flags: Any) -> T:
    """A section's settings, overridden by the command-line flags that were given."""
    return validate(kind, read_section(path, section) | given(**flags), f"{section} settings")


def given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


class Row(Record, frozen=True):
    """One row of a table: a model, and where its settings depart from the study's."""

    name: str | None = None  # in the tables, if not the row's own key
    model: dict[str, Any] = Field(default_factory=dict)
    train: dict[str, Any] = Field(default_factory=dict)
    evaluate: dict[str, Any] = Field(default_factory=dict)


def read_row(path: Path | None, row: str) -> Row:
    return validate(Row, read_section(path, "rows").get(row) or {}, f"rows.{row}")


def _describe(problem: Mapping[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"unknown key '{key}'"
    message = problem["msg"].removeprefix("Value error, ")
    if not key:
        return str(message)
    got = "" if problem["type"] == "missing" else f", got {problem['input']!r:.80}"
    return f"{key}: {message}{got}"
