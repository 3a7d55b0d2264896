"""A user's own model and source, in a workspace. test_installed.py runs them from a wheel."""

import json
import shlex
import shutil
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from savipp import open_dataset
from savipp.sources import PinholeCamera, pose
from savipp_model.runs.folder import read_record, read_weights
from savipp_pipelines.prepare.dataflow import build_worker_wheel
from savipp_workflow.audit.lock import read_lock
from tests.commands import run, savipp, shard_bytes
from tests.nuscenes import write_nuscenes
from tests.shared_data import ROOT
from tests.workflow.workspaces import commit, edit, savipp_in, stages_run

PARAMS = """
study: {name: own}
data:
  source: nuscenes_source:SOURCE
  path: nuscenes/v1.0-mini
  training: [scene-0061]
  validation: [scene-0103]
prepare: {size: 16x24}
train: {steps: 2, batch_size: 2, frames: 2}
runtime: {validation_batches: 0, validation_clips: 0}
rows: {mine: {model: {preset: "flat:PRESET", width: 5}}}
sweeps: {all: {rows: [mine], seeds: [0]}}
"""
SHADED = """
import dataclasses

def shaded(*arguments, read=SOURCE.read):
    for sample in read(*arguments):
        yield sample._replace(image=sample.image // int(open("shade.txt").read()))

SOURCE = dataclasses.replace(SOURCE, read=shaded)
"""
FLAT = """
from dataclasses import dataclass

import jax.numpy as jnp
from flax import nnx

from savipp.models import WHOLE_FRAMES, Losses, ModelConfig, Predictions, Preset

SCALE = 1


class Flat(nnx.Module):  # it predicts depth from colour, and leaves the boxes where they are
    streams = True

    def __init__(self, config, make):
        self.hidden, self.out = make.dense(3, config.width), make.dense(config.width, 1)

    def losses(self, batch, keys):
        error = (self.out(self.hidden(batch.video))[..., 0] - batch.depth) * (batch.depth > 0)
        scale = SCALE * int(open("scale.txt").read())
        return Losses({"depth": scale * jnp.sum(error**2, axis=(1, 2, 3))}, {})

    def start(self, boxes, size):
        return jnp.pad(boxes, ((0, 0), (1, 0), (0, 0)))

    def advance(self, video, state):
        return Predictions(boxes=state[:, None, 1:].repeat(video.shape[1], axis=1)), state


@dataclass(frozen=True, kw_only=True)
class FlatConfig(ModelConfig):
    slots: int = 4
    width: int = 3
    conditional, targets, size_multiple = True, ("depth",), 1

    def build(self, make, rematerialise):
        return Flat(self, make)


PRESET = Preset(WHOLE_FRAMES, FlatConfig(), {"crop_cover": 1})
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own") / "workspace"
    savipp("init", folder, "--study=smoke")
    write_nuscenes(folder / "nuscenes")
    shutil.copy(ROOT / "examples/nuscenes_source.py", folder)
    with (folder / "nuscenes_source.py").open("a") as source:
        source.write(SHADED)
    (folder / "shade.txt").write_text("1")
    (folder / "flat.py").write_text(FLAT)
    (folder / "scale.txt").write_text("1")
    (folder / "params.yaml").write_text(PARAMS)
    run("savipp", "sync", cwd=folder)
    commit(folder)
    run("savipp", "launch", "--on=local", cwd=folder)
    return folder


@pytest.fixture
def workspace(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "workspace", symlinks=True)


def command_of(folder, stage):
    return shlex.split(read_lock(folder / "dvc.lock")[stage].command)


def test_the_nuscenes_example_on_paper(workspace):
    """The face is 20 m away, so its half-side is 5 pixels. The return is 2.5 right and 1.5 up."""
    flags = "--out=full", "--size=64x96", "--direct_num_workers=2"
    run("savipp", "prepare", "nuscenes_source:SOURCE", "nuscenes/v1.0-mini", *flags, cwd=workspace)
    video = open_dataset(workspace / "full")[0]
    assert (video.name, len(video), video.classes) == ("scene-0061", 12, ("vehicle",))
    np.testing.assert_allclose(video.boxes[0, 0] * [64, 96, 64, 96], [27, 43, 37, 53], atol=1e-4)
    assert np.argwhere(video.depth[0]).tolist() == [[30, 50]]
    assert video.depth[0].max() == pytest.approx(np.linalg.norm([20, 0.5, 0.3]))


def test_a_study_of_their_own_is_launched_audited_and_redone_when_their_code_changes(workspace):
    assert pd.read_csv(workspace / "results/own/tracking.csv")["model"].tolist() == ["mine"]
    assert "Passed" in run("savipp", "audit", cwd=workspace)
    record = workspace / "out/own/runs/mine-0/run.json"
    true = record.read_text()
    edit(record, '"slots": 4', '"slots": 5')
    assert "another model.slots" in run("savipp", "audit", cwd=workspace, code=1)
    (workspace / "scale.txt").write_text("3")
    assert "train@mine-0" in stages_run(run("dvc", "repro", "train@mine-0", cwd=workspace))
    before, after = (json.loads(text) for text in (true, record.read_text()))
    assert (after["model"], after["first_loss"]) == (
        before["model"],
        pytest.approx(3 * before["first_loss"], rel=0.01),
    )
    edit(workspace / "flat.py", "SCALE = 1", "SCALE = 2")
    assert "code altered: flat" in run("savipp", "audit", cwd=workspace, code=1)
    redone = stages_run(run("dvc", "repro", "evaluate@mine-0", cwd=workspace))
    assert redone == ["train@mine-0", "evaluate@mine-0"]
    edit(workspace / "nuscenes_source.py", '"vehicle": "vehicle"', '"vehicle": "lorry"')
    assert "code altered: nuscenes_source" in run("savipp", "audit", cwd=workspace, code=1)


def test_a_stage_that_fails_after_their_file_changed_leaves_the_earlier_output(workspace):
    shards, folder = workspace / "out/own/shards/training", workspace / "out/own/runs/mine-0"
    old_shards, weights = shard_bytes(shards), (folder / "weights.safetensors").read_bytes()
    kept = len(list(folder.glob("checkpoints/*/*")))
    for stage, name in (("train@mine-0", "scale.txt"), ("prepare@training", "shade.txt")):
        (workspace / name).write_text("no number")
        assert "ValueError" in run(*command_of(workspace, stage), cwd=workspace, code=1)
    assert "match the manifest" in savipp("check", shards)
    assert read_weights(str(folder), read_record(str(folder)))
    assert (folder / "weights.safetensors").read_bytes() == weights
    assert len(list(folder.glob("checkpoints/*/*"))) == kept > 0

    (workspace / "shade.txt").write_text("2")
    assert "Reused" not in run(*command_of(workspace, "prepare@training"), cwd=workspace)
    assert len(shard_bytes(shards)) == len(list(shards.glob("receipts/*"))) == 1
    assert shard_bytes(shards) != old_shards


def test_opening_a_run_never_runs_code_from_its_folder(workspace, tmp_path):
    folder = shutil.copytree(workspace / "out/own/runs/mine-0", tmp_path / "run")
    (folder / "flat.py").write_text(f"import savipp\nopen({str(tmp_path / 'ran')!r}, 'w')")
    data = workspace / "out/own/shards/validation"
    assert "never runs code" in savipp_in(folder, "evaluate", ".", data, fails=True)
    assert "no module flat" in savipp_in(tmp_path, "evaluate", "run", data, fails=True)
    edit(folder / "run.json", '"flat:PRESET"', '"run.flat:PRESET"')
    assert "never runs code" in savipp_in(tmp_path, "evaluate", "run", data, fails=True)
    assert not (tmp_path / "ran").exists()


def test_dataflows_workers_get_the_source_and_all_that_it_imports(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(workspace)
    zipfile.ZipFile(build_worker_wheel(tmp_path, "nuscenes_source:SOURCE")).extractall(tmp_path)
    script = "import nuscenes_source, savipp, sys; print(savipp.__file__, 'jax' in sys.modules)"
    assert f"{tmp_path}/savipp/__init__.py False" in run(sys.executable, "-c", script, cwd=tmp_path)


def test_a_pose_is_scipys():
    for quaternion in np.random.default_rng(0).standard_normal((20, 4)):
        rotation = Rotation.from_quat(quaternion, scalar_first=True).as_matrix()
        expected = np.vstack([np.c_[rotation, [1, 2, 3]], [0, 0, 0, 1]])
        np.testing.assert_allclose(pose([1, 2, 3], quaternion), expected, atol=1e-12)


def test_a_box_that_passes_the_camera_reaches_the_frames_edge_and_one_behind_is_absent():
    """A bus 2 to 4 m to the right ends 10 m ahead, at column 50 + 100 * 2 / 10."""
    camera = PinholeCamera(np.array([[100, 0, 50], [0, 100, 50], [0, 0, 1]]), np.eye(4), (100, 100))
    beside, behind = (camera.box((2, 2, 12), pose((3, 0, z), (1, 0, 0, 0))) for z in (4, -9))
    np.testing.assert_allclose(beside, [0, 0.7, 1, 1])
    assert not behind.any()
