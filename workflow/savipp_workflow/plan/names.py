"""Settings as parts of names and commands."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

from savipp_core.errors import SavippError
from savipp_core.hashing import json_digest
from savipp_core.params import parse_yaml

_PLAIN = re.compile(r"\w[\w.+-]{0,99}")


def plain(name: str, what: str) -> str:
    """Names become folders and words of commands, so they are held to what is safe in both."""
    if not _PLAIN.fullmatch(name):
        raise SavippError(f"{what} '{name}' may have only letters, digits, '_', '-', '+' and '.'")
    return name


def as_text(value: Any) -> str:
    """Returns what YAML reads back as this value."""
    if isinstance(value, str) and _PLAIN.fullmatch(value) and parse_yaml(value, value) == value:
        return value
    return json.dumps(value, default=str).replace("  ", r" \u0020")  # see `appended`


def in_name(setting: str, value: Any) -> str:
    """Returns a part such as `learning_rate=0.003`.

    A value that is not plain stands as its digest.
    """
    text = as_text(value)
    short = text if _PLAIN.fullmatch(text) and len(text) < 30 else json_digest(text)[:8]
    return f"{setting.removeprefix('train.')}={short}"


def appended(*flags: str) -> str:
    """Joins flags, each with the space before it, so that a command never has two in a row.

    dvc.lock loses one where it folds a line there, and the stage is then stale for ever.
    """
    return "".join(f" {flag}" for flag in flags if flag)


def as_flags(settings: Mapping[str, Any]) -> str:
    words = (shlex.quote(f"{name}={as_text(value)}") for name, value in settings.items())
    return " ".join(f"--set {word}" for word in words)


def within(settings: Mapping[str, Any], *sections: str) -> dict[str, Any]:
    return {name: v for name, v in settings.items() if name.partition(".")[0] in sections}
