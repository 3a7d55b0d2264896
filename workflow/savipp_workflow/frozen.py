"""A copy of savipp's code for a stage to run from, which no later edit can reach."""

import hashlib
import os
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from savipp_core import outputs
from savipp_core.cache import cache_folder
from savipp_core.hashing import json_digest, package_folder

_SUFFIXES = (".py", ".html", ".css", ".js")
_KEPT_S = 60 * 86400  # since a stage last started from a copy
_WHOLE = "whole"  # the file that is written last


def is_running() -> bool:
    return (package_folder("savipp_core").parent / _WHOLE).exists()


def environment(packages: Mapping[str, Path]) -> dict[str, str]:
    """Returns what makes `python -P` import these packages as they are now."""
    files = {
        f"{package}/{path.relative_to(folder)}": path.read_bytes()
        for package, folder in packages.items()
        for path in folder.rglob("[!.]*")
        if path.suffix in _SUFFIXES
    }
    digests = {name: hashlib.sha256(text).hexdigest() for name, text in files.items()}
    copy = cache_folder() / "code" / json_digest(digests)[:16]
    copy.mkdir(parents=True, exist_ok=True)
    with outputs.held(copy / ".lock", wait=True):
        for name, text in files.items():
            if not ((path := copy / name).is_file() and path.read_bytes() == text):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text)
        (copy / _WHOLE).touch()
    for mark in copy.parent.glob(f"*/{_WHOLE}"):
        if time.time() - mark.stat().st_mtime > _KEPT_S:
            shutil.rmtree(mark.parent, ignore_errors=True)
    paths = filter(None, [str(copy), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
