"""What a release stored must open in every later one.

Each folder holds what that version made of simulated streets with tiny models. Their
own readings of it are in the other .safetensors files and the tables.
"""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from savipp import load_model, open_dataset
from savipp_core import boxes
from savipp_core.errors import SavippError
from savipp_model.families.registry import PRESETS
from tests.commands import savipp
from tests.workflow.workspaces import edit

FORMAT_1, RELEASE_2, RELEASE_3 = (
    Path(__file__).parent / n for n in ("0.1.0-run", "0.2.0", "0.3.0")
)


@pytest.mark.parametrize(
    "run", [FORMAT_1, RELEASE_2 / "runs/tiny", RELEASE_3 / "simone", RELEASE_3 / "crw"]
)
def test_a_run_tracks_as_it_did_whatever_its_preset_has_become(run, monkeypatch):
    monkeypatch.setitem(PRESETS, "savipp_small", PRESETS["savipp"])
    stored = safetensors.numpy.load_file(run / "tracks.safetensors")
    tracks = load_model(run).track(stored.pop("frames"), stored.pop("first_boxes", None))
    for name, values in stored.items():
        np.testing.assert_allclose(getattr(tracks, name), values, 1e-4, 1e-5, err_msg=name)


def test_a_region_runs_network_says_what_it_did_and_follows_the_same_objects():
    """The rules between frames are today's, so only the first frame is the same to the pixel."""
    stored = safetensors.numpy.load_file(RELEASE_3 / "region/tracks.safetensors")
    tracks = load_model(RELEASE_3 / "region").track(stored["frames"], stored["first_boxes"])
    assert np.sum(tracks.masks[0] != stored["masks"][0]) < 0.01 * np.sum(stored["masks"][0] > 0)
    np.testing.assert_allclose(tracks.slots[0], stored["slots"][0], 1e-4, 1e-5)
    moved = boxes.iou(stored["boxes"][-1], stored["boxes"][0]).mean()
    assert boxes.iou(tracks.boxes[-1], stored["boxes"][-1]).mean() > moved


def test_a_region_run_is_given_every_setting_that_its_format_lacks():
    """A setting that the migration left out would follow today's default."""
    model = load_model(RELEASE_3 / "region")
    settings = json.loads(json.dumps(dataclasses.asdict(model.config)))
    del settings["tracking"]  # which is meant to
    assert model.record.model == settings


@pytest.mark.parametrize("release", [RELEASE_2, RELEASE_3])
def test_a_forecaster_forecasts_as_it_did(release, streets, tmp_path):
    run = release / "forecaster"
    stored = safetensors.numpy.load_file(run / "maps.safetensors")
    assert np.mean(stored["future"] != stored["past"][-1]) > 0.01
    np.testing.assert_array_equal(load_model(run).forecast(stored["past"], 3), stored["future"])
    flags = "--out", tmp_path, "--start-from", run, "--steps=0", "--set=train.frames=5"
    said = savipp("train", streets / "training", *flags, fails=release == RELEASE_2)
    if release == RELEASE_2:
        assert "cannot be trained" in said
    else:
        assert load_model(tmp_path).config == load_model(run).config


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
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 5}))
    with pytest.raises(SavippError, match=r"run format 5.*Upgrade savipp"):
        load_model(tmp_path)


def test_a_dataset_of_format_1_reads_as_it_did_and_still_guards_its_split(streets):
    (video,) = open_dataset(RELEASE_2 / "dataset")
    for name, stored in safetensors.numpy.load_file(RELEASE_2 / "video.safetensors").items():
        np.testing.assert_array_equal(getattr(video, name), stored, err_msg=name)
    savipp("check", RELEASE_2 / "dataset", streets / "training")
    assert "both hold" in savipp("check", RELEASE_2 / "dataset", streets / "validation", fails=True)
    assert "trained on" in savipp(
        "evaluate", RELEASE_2 / "runs/tiny", streets / "training", fails=True
    )


def test_a_dataset_of_format_2_reads_as_it_did_and_names_its_depth_rightly():
    """It was made from a folder of random frames, with masks and depth maps."""
    (video,) = dataset = open_dataset(RELEASE_3 / "dataset")
    for name, stored in safetensors.numpy.load_file(RELEASE_3 / "video.safetensors").items():
        np.testing.assert_array_equal(getattr(video, name), stored, err_msg=name)
    np.testing.assert_array_equal(video.boxes_in(2, 4).boxes, video.boxes[2:4, :1])
    assert not video.ignored.any()
    assert "along the camera's axis" in dataset.manifest.depth


def test_scores_with_no_version_give_their_tables_and_agree_with_new_ones(tmp_path):
    folder = shutil.copytree(RELEASE_2, tmp_path / "study")
    edit(folder / "params.yaml", "savipp_lite", "savipp_small")  # as the changelog says
    params, run, data = (
        ("--params", folder / "params.yaml"),
        folder / "runs/tiny",
        folder / "dataset",
    )
    old = pd.read_csv(folder / "tracking.csv")
    savipp("report", folder, *params, "--run", run, "--data", data)
    for has_new_scores in (False, True):
        savipp("tables", folder, *params)
        new = pd.read_csv(folder / "tracking.csv")
        pd.testing.assert_frame_equal(new[old.columns], old, atol=0.011)
        assert new["mask_iou"].notna().tolist() == [has_new_scores, False]
        savipp("evaluate", run, data, *params, "--out", run)
    savipp("evaluate", run, data, "--out", run, "--replace")  # on 10 objects, and the baseline on 2
    assert "2 objects in 1 windows" in savipp("tables", folder, fails=True)
