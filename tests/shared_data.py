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


# A DINOv2 with random weights, which needs no download.
TINY_DINO_FOLDER = GOLDEN / "dinov2_tiny"
TINY_DINO = {
    "sha256": "fe51bb96b4b1ee5e440143f814ea4fd0de42b8ed4de6414c8e030add0ee40cbc",
    "channels": 16,
    "heads": 2,
    "patch": 6,
    "taps": (2,),
}
TINY_DINO_MODEL = {
    "preset": "savipp_dino",
    "encoder": TINY_DINO,
    "cells": 4,
    "squeezed": 4,
    "width": 8,
    "blocks": 1,
    "fine_width": 4,
    "fine_blocks": 0,
}
# The pool is replaced in the middle of the run.
TINY_DINO_RECIPE = {"steps": 6, "batch_size": 4, "episodes": 6, "reuse": 2, "optimiser": "adam"}
