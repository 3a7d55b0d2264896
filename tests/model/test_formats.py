"""What a release stored must open in every later one.

run_format_1/ holds a tiny anchored model that 0.1.0 trained on simulated streets, and in
tracks.safetensors, what 0.1.0 made of three frames with it.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from savipp import load_model
from savipp_core.errors import SavippError
from tests.commands import savipp

FORMAT_1 = Path(__file__).parent / "run_format_1"


def test_a_run_of_format_1_tracks_as_it_did():
    stored = safetensors.numpy.load_file(FORMAT_1 / "tracks.safetensors")
    tracks = load_model(FORMAT_1).track(stored["frames"], stored["first_boxes"])
    for name, values in tracks._asdict().items():
        np.testing.assert_allclose(values, stored[name], rtol=1e-4, atol=1e-5, err_msg=name)


def test_a_run_of_format_1_is_fine_tuned_with_the_changelogs_settings(streets, tiny, tmp_path):
    anchors = "anchors: {first_attention: [3, 6, 0.5], attention: [3, 6, 0.5], masks: [4, 5, 1], "
    (params := tmp_path / "params.yaml").write_text(
        tiny[1]
        .read_text()
        .replace("blocks: [0]", "blocks: [1]")
        .replace("slots: 3", f"slots: 3\n      {anchors} match_look: false}}")
    )
    flags = "--params", params, "--start-from", FORMAT_1, "--steps=0"
    savipp("train", streets / "training", "--out", tmp_path, *tiny, *flags)
    assert load_model(tmp_path).config == load_model(FORMAT_1).config


def test_a_run_of_a_later_format_asks_for_an_upgrade(tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 3}))
    with pytest.raises(SavippError, match=r"run format 3.*Upgrade savipp"):
        load_model(tmp_path)
