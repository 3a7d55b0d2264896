"""Reading params files: YAML 1.2, as DVC reads them, with unknown keys and wrong types refused."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from ruamel.yaml import YAML, YAMLError

from savipp_core.errors import Message, SavippError, check_format, some_of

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
    "launch",
)
_held: dict[Path, bytes] = {}


class Record(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Base of the parameter sections and of the JSON files that stages hand each other."""


class Row(Record, frozen=True):
    """One row of a table: a model, and where its settings depart from the study's."""

    name: str | None = None  # in the tables, if not the row's own key
    model: dict[str, Any] = Field(default_factory=dict)
    train: dict[str, Any] = Field(default_factory=dict)
    evaluate: dict[str, Any] = Field(default_factory=dict)
    launch: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class Params:
    """A params file's sections, and the overrides that beat both them and the rows."""

    sections: Mapping[str, Any] = field(default_factory=dict)
    overrides: Mapping[str, Any] = field(default_factory=dict)

    def section(self, name: str) -> dict[str, Any]:
        return merge(self.sections.get(name) or {}, self.overrides.get(name, {}))

    @property
    def data_path(self) -> str | None:
        """Returns where the study's data lies on this machine, if it is not simulated."""
        path = self.section("data").get("path")
        return os.path.expanduser(path) if isinstance(path, str) else None

    def row(self, name: str) -> Row:
        written = self.section("rows").get(name) or {}
        overrides = {key: value for key, value in self.overrides.items() if key in Row.model_fields}
        return validate(Row, merge(written, overrides), f"rows.{name}")

    def load(self, kind: type[T], section: str, **flags: Any) -> T:
        """Returns a section's settings, overridden by the command-line flags that were given."""
        return validate(kind, self.section(section) | given(**flags), f"{section} settings")

    def varied(self, settings: Mapping[str, Any]) -> "Params":
        """Adds overrides, by dotted names such as `train.learning_rate`."""
        overrides = self.overrides
        for name, value in settings.items():
            for key in reversed(name.split(".")):
                value = {key: value}
            overrides = merge(overrides, value)
        return Params(self.sections, overrides)


def read_params(
    path: Path | None, assignments: Sequence[str] | None = None, settable: Sequence[str] = ()
) -> Params:
    """`assignments` are `--set` flags, for the `settable` sections. No file means no settings."""
    overrides = {}
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        section, _, key = name.strip().partition(".")
        if not (equals and key and section in settable):
            raise SavippError(
                f"--set {assignment}: write SECTION.KEY=VALUE. "
                f"This command reads {', '.join(settable)}."
            )
        overrides[name.strip()] = parse_yaml(text, f"--set {assignment}")
    return Params(_read_sections(path) if path else {}).varied(overrides)


def hold(path: Path) -> None:
    """Has this process go by the file as it is now, however it is edited later."""
    _held[path.resolve()] = path.read_bytes()


def _read_sections(path: Path) -> dict[str, Any]:
    document = parse_yaml(_held.get(path.resolve(), path), str(path))
    if not isinstance(document, dict):
        raise SavippError(f"{path} must hold sections, such as 'train:'")
    if unknown := [str(key) for key in document if key not in SECTIONS]:
        raise SavippError(
            f"{path}: unknown section {some_of(unknown)}. The sections are {', '.join(SECTIONS)}."
        )
    for name, settings in document.items():
        if not isinstance(settings, dict | None):
            raise SavippError(f"{path}: '{name}' must hold 'key: value' settings")
    return document


def parse_yaml(source: Path | str | bytes, origin: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(source)
    except YAMLError as error:
        raise SavippError(f"{origin} is not valid YAML: {error}") from None


def merge(base: Any, overrides: Any) -> Any:
    """Mappings are merged at every depth. Anything else is replaced."""
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {key: merge(base.get(key), value) for key, value in overrides.items()}


def validate(kind: type[T], values: Mapping[str, Any], section: str) -> T:
    """Builds a pydantic model or a dataclass, converting no value to another type."""
    # Strict JSON mode is the one that takes a list for a tuple, yet not "3" for 3.
    return parse_json(kind, json.dumps(values, default=str), section)


def parse_json(kind: type[T], text: str | bytes, origin: str) -> T:
    try:
        return TypeAdapter(kind).validate_json(text, strict=True, extra="forbid")
    except ValidationError as error:
        problems = "; ".join(_describe(problem) for problem in error.errors()[:5])
        raise SavippError(f"{origin}: {problems}") from None


def parse_versioned(
    kind: type[T],
    text: bytes,
    origin: str,
    name: str,
    newest: int,
    migrate: Callable[[dict[str, Any]], None] | None = None,
) -> T:
    """Reads a record of any format up to the newest. One that names no format has the first."""
    try:
        record = {"format_version": 1} | json.loads(text)
        check_format(name, record["format_version"], newest, origin)
        if migrate:
            migrate(record)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise SavippError(_not_ours(origin, name)) from None
    return parse_json(kind, json.dumps(record) if migrate else text, _not_ours(origin, name))


def _not_ours(origin: str, name: str) -> Message:
    return f"{origin} is not a savipp {name} file"


def record_text(record: Any) -> bytes:
    """Returns compact JSON, which parsing and writing again leaves the same to the byte."""
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns nested settings by their dotted names, as JSON would give them back."""

    def leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from leaves(f"{name}.{key}", inner)
        else:
            yield name, value

    nested = json.loads(json.dumps(settings, default=str))
    return dict(leaf for name, value in nested.items() for leaf in leaves(name, value))


def given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _describe(problem: Mapping[str, Any]) -> Message:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"unknown key '{key}'"
    message = problem["msg"].removeprefix("Value error, ")
    if not key:
        return str(message)
    got = "" if problem["type"] == "missing" else f", got {problem['input']!r:.80}"
    return f"{key}: {message}{got}"
