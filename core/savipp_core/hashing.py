"""Digests that identify files, settings and source code, the same on every machine."""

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
    """Where a top-level package is installed, found without importing it."""
    spec = importlib.util.find_spec(package)
    assert spec is not None and spec.origin is not None, package
    return Path(spec.origin).parent


def source_digests(*parts: str) -> dict[str, str]:
    """A digest for each file under the given paths, such as "savipp_model/nn"."""
    digests = {}
    for part in parts:
        site = package_folder(part.partition("/")[0]).parent
        root = site / part
        for file in sorted(root.rglob("*")) if root.is_dir() else [root]:
            if file.suffix in (".py", ".html", ".css", ".js"):
                digests[file.relative_to(site).as_posix()] = file_digest(file)
    return digests
