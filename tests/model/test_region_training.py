"""Region models through the commands, with a tiny frozen DINOv2 and with `savipp_lite`."""

import json
import shutil

import jax
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from savipp import load_model, open_dataset
from savipp_core import shard
from savipp_core.params import Params, read_params
from savipp_evaluation.scoring.evaluate import evaluate
from savipp_model.data.loader import collated_batches, iterate, training_batches
from savipp_model.families.region.training.episodes import Episodes
from savipp_model.families.region.training.sequences import SequencePool
from savipp_model.interface import Clip, Tracks
from savipp_model.layers.architecture import Architecture
from savipp_model.runs.pretrained import FOLDER_VARIABLE
from savipp_model.runs.settings import RuntimeParams, load_settings
from savipp_model.training.first_weights import first_weights
from savipp_model.training.train import make_trainer
from tests.commands import run, savipp
from tests.shared_data import ROOT, TINY_DINO, TINY_DINO_FOLDER, TINY_DINO_MODEL, TINY_DINO_RECIPE
from tests.videos import write_mp4

PARAMS = {
    "rows": {"tiny": {"model": TINY_DINO_MODEL}},
    "train": TINY_DINO_RECIPE,
    "runtime": {"checkpoint_every": 2},
}


@pytest.fixture(scope="module")
def params(tmp_path_factory):
    (path := tmp_path_factory.mktemp("dino") / "params.yaml").write_text(json.dumps(PARAMS))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(FOLDER_VARIABLE, str(TINY_DINO_FOLDER))
        yield path


@pytest.fixture(scope="module")
def command(streets, params):
    return "train", streets / "training", "--params", params, "--model=tiny", "--out"


@pytest.fixture(scope="module")
def finished(command, params):
    savipp(*command, params.with_name("run"))
    return params.with_name("run")


def test_a_run_names_its_frozen_weights_and_does_not_copy_them(finished):
    stored = safetensors.numpy.load_file(finished / "weights.safetensors")
    assert {name.split("/")[0] for name in stored} == {"corrector", "decoder", "readout"}
    assert "encoder/" not in next(finished.glob("checkpoints/*/6/state/_METADATA")).read_text()
    encoder = json.loads((finished / "run.json").read_text())["model"]["encoder"]
    assert (encoder["sha256"], len(encoder["revision"])) == (TINY_DINO["sha256"], 40)


def test_it_resumes_to_the_same_bytes(command, finished, tmp_path):
    out = shutil.copytree(finished, tmp_path / "run")
    shutil.rmtree(next(out.glob("checkpoints/*/6")))
    (out / "run.json").unlink()
    assert "Resuming from step 4" in savipp(*command, out)
    for name in ("weights.safetensors", "run.json"):
        assert (out / name).read_bytes() == (finished / name).read_bytes()


def test_workers_crop_the_episodes_and_change_no_batch(streets, params, monkeypatch):
    usual, pool = batches(streets, params)
    pool._pool.clear()
    pool._schedule._sent.clear()
    with iterate(collated_batches(pool)[:6], workers=1) as loader:
        collated = list(loader)
        monkeypatch.delattr(Episodes, "draw")  # in this process alone
        assert are_equal(list(map(pool.complete, collated)), usual)


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_clips_in_a_batch_are_tracked_as_each_is_alone(finished, streets, monkeypatch, backend):
    """An accelerator's batches are padded."""
    tracker, videos = load_model(finished).tracker(), open_dataset(streets / "validation")
    first = np.array([[0.2, k / 10, 0.8, k / 10 + 0.3] for k in range(7)])
    clips = [Clip(v.frames[:3], first * (np.arange(7) > n)[:, None]) for n, v in enumerate(videos)]
    alone = [Tracks.of(tracker.track(clip)) for clip in clips]
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    for together, expected in zip(tracker.track_batch(clips), alone, strict=True):
        np.testing.assert_allclose(together.boxes, expected.boxes, atol=1e-3)
        np.testing.assert_allclose(together.slots, expected.slots, atol=1e-2)
        assert np.mean(together.masks != expected.masks) < 0.005
    assert len({tracks.slots.tobytes() for tracks in alone}) == 3


def test_two_devices_with_accumulation_agree_with_one(command, finished, tmp_path):
    run("savipp", *command, tmp_path, "--accumulate=2", JAX_NUM_CPU_DEVICES="2")
    one, two = (
        np.loadtxt(folder / "curves/plots/metrics/loss.tsv", skiprows=1)
        for folder in (finished, tmp_path)
    )
    np.testing.assert_allclose(two, one, rtol=1e-4)


def test_a_pattern_decides_what_is_trained_and_what_is_stored(params, command, tmp_path):
    frozen = ["encoder/blocks/0/*", "decoder/*"]
    settings = load_settings(read_params(params), "tiny", frozen=frozen)
    weights = first_weights(Architecture(settings.model), settings.train, None)
    assert "encoder/blocks/1/qkv/kernel" in weights.trained
    assert "encoder/blocks/0/qkv/kernel" in weights.frozen
    assert {name.split("/")[0] for name in weights.own_frozen} == {"decoder"}
    refusal = savipp(*command, tmp_path, "--set=train.frozen=[backbone/*]", fails=True)
    assert "no weight matches backbone/*" in refusal


def batches(streets, params, **overrides):
    settings = load_settings(read_params(params).varied(overrides), "tiny")
    architecture = Architecture(settings.model)
    frozen = first_weights(architecture, settings.train, None).frozen
    pool = SequencePool(open_dataset(streets / "training"), architecture, settings.train, frozen)
    return [training_batches(pool)[step] for step in range(6)], pool


def are_equal(first, second):
    return jax.tree.all(jax.tree.map(np.array_equal, first, second))


def test_training_sees_no_mask_and_sees_depth_only_with_lidar(streets, params, monkeypatch):
    usual, pool = batches(streets, params)
    assert len(pool._pool) == 6
    assert not are_equal(usual, batches(streets, params, **{"train.noise_cm": 40})[0])
    blind = batches(streets, params, **{"model.lidar": False})[0]
    read, without = shard.read_frames, {"mask": None, "class_map": None}
    monkeypatch.setattr(shard, "read_frames", lambda *a: [f._replace(**without) for f in read(*a)])
    assert are_equal(usual, batches(streets, params)[0])
    without["points"] = None
    assert are_equal(blind, batches(streets, params, **{"model.lidar": False})[0])


def test_it_is_evaluated_and_tracks_any_number_of_objects(finished, streets, tmp_path):
    assert "untrained: " in savipp("evaluate", finished, streets / "validation", "--untrained")
    model, frames = load_model(finished), open_dataset(streets / "validation")[0].frames
    first = [[0.2, k / 20, 0.8, k / 20 + 0.2] for k in range(15)]
    tracks = model.track(frames, first)
    assert [part.shape for part in tracks] == [
        (10, 16, 24),
        (10, 15, 4),
        (10, 16, 24),
        (10, 16, 8),
        (10, 16),
    ]
    np.testing.assert_allclose(tracks.boxes[0], first, atol=1e-6)
    chunks = list(model.stream(iter(frames), first, chunk=4))
    np.testing.assert_array_equal(np.concatenate([each.masks for each in chunks]), tracks.masks)
    video = write_mp4(tmp_path / "drive.mp4", frames, 5)
    savipp("predict", finished, video, "--box=4,4,14,12", "--out", tmp_path / "out")
    assert len(list(tmp_path.glob("out/masks/*.png"))) == 10
    assert pd.read_csv(tmp_path / "out/tracks.txt", header=None).iloc[0, :6].tolist() == [
        *(1, 1, 5, 5, 10, 8)
    ]


def test_the_waymo_rows_step_lowers_for_a_tpu(streets, monkeypatch):
    monkeypatch.setattr(
        "savipp_model.families.region.network.dinov2.model._cpu_has_bfloat16", lambda: True
    )  # as a TPU
    settings = load_settings(read_params(ROOT / "studies/waymo/params.yaml"), "savipp_dino")
    trainer = make_trainer(settings, RuntimeParams(rematerialise=True))
    pool = SequencePool(
        open_dataset(streets / "training"), trainer.architecture, settings.train, {}
    )
    state = jax.eval_shape(trainer.initial_state, trainer.architecture.weight_shapes(), 0)
    traced = jax.jit(trainer.step).trace(state, training_batches(pool)[0])
    assert "xbf16>" in traced.lower(lowering_platforms=("tpu",)).as_text()


@pytest.mark.long
def test_the_lite_model_learns_masks_that_beat_optical_flow_on_unseen_streets(tmp_path):
    savipp(
        "simulate", "--out", tmp_path, "--training-scenes=30", "--validation-scenes=12", "--masks"
    )
    for split in ("training", "validation"):
        savipp("prepare", "waymo", tmp_path / split, "--out", tmp_path / split[:3], "--size=64x96")
    run("savipp", "train", tmp_path / "tra", "--out", tmp_path, "--steps=300")
    ours, flow = (
        evaluate(subject, open_dataset(tmp_path / "val"), Params(), untrained=True).scores
        for subject in (str(tmp_path), "box_flow")
    )
    for metric in ("box_miou", "mask_iou"):
        assert ours.headline[metric] > max(flow.headline[metric], ours.learning.untrained[metric])
