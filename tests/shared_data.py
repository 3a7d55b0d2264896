"""Reference files and real samples, which live outside the repository."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
GOLDEN = ROOT / "tests/golden"  # the small ones; the shared folder has more
_FOLDER = os.environ.get("SAVIPP_TEST_DATA")


def find(pattern):
    return sorted(Path(_FOLDER).resolve().glob(pattern)) if _FOLDER else []


def need(name):
    if not _FOLDER:
        pytest.skip(f"{name} is in the folder that SAVIPP_TEST_DATA names, and that is not set")
    return Path(_FOLDER).resolve() / name
