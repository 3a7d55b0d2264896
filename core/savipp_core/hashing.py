"""Digests that identify files and settings, the same on every machine."""

import hashlib
import importlib.util
import json
from pathlib import Path
from typing import Any


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def json_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def package_folder(package: str) -> Path:
    """Returns where a top-level package is installed, found without importing it."""
    spec = importlib.util.find_spec(package)
    assert spec is not None and spec.origin is not None, package
    return Path(spec.origin).parent
