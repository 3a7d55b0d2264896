import contextlib
import json
import os
import shutil
import signal
import time

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest

from savipp import load_model, open_dataset
from savipp_core.code_identity import Sources
from savipp_core.errors import SavippError
from savipp_core.params import read_params
from savipp_evaluation.scoring.evaluate import evaluate
from savipp_model.data.clips import Clips
from savipp_model.data.loader import collated_batches, examples_at
from savipp_model.layers import losses
from savipp_model.runs.settings import load_settings
from savipp_model.training import loop
from savipp_model.training import train as training
from tests.commands import finish, kill, run, saved_steps, savipp, start, wait_for
from tests.model.relabelling import moved_by_later_boxes


@pytest.fixture
def command(streets, tiny):
    return lambda out, *flags: ("train", streets / "training", "--out", out, *tiny, *flags)


def outputs(run_folder):
    return {
        name: (run_folder / name).read_bytes()
        for name in ("weights.safetensors", "run.json", "curves/plots/metrics/loss.tsv")
    }


def test_box_labels_after_frame_0_move_no_model_weight(streets, tiny):
    settings = load_settings(read_params(tiny[1]), "tiny", warmup_steps=0)
    moved, _ = moved_by_later_boxes(open_dataset(streets / "training"), settings, np.sqrt)
    assert moved == {"readout"}


def test_killed_while_a_checkpoint_is_half_written_it_ends_with_the_same_weights(command, tmp_path):
    out, steps = tmp_path / "killed", "--steps=40"
    savipp(*command(tmp_path / "unbroken", steps))
    process = start("savipp", *command(out, steps))
    wait_for(lambda: saved_steps(out) and any(out.glob("checkpoints/*/*tmp*")), process)
    kill(process)
    assert not (out / "run.json").exists()
    assert "Resuming from step" in savipp(*command(out, steps))
    assert outputs(out) == outputs(tmp_path / "unbroken")


def test_sigterm_again_and_again_to_the_whole_job_saves_and_exits(command, tmp_path):
    process = start("savipp", *command(tmp_path, "--steps=100000", "--workers=1"))
    wait_for(lambda: saved_steps(tmp_path), process)
    assert "Another process" in savipp(*command(tmp_path), fails=True)
    for _ in range(3):
        os.killpg(process.pid, signal.SIGTERM)
        time.sleep(0.01)
    output = finish(process, 143)
    assert f"Saved at step {saved_steps(tmp_path)[-1]} " in output
    assert not (tmp_path / "run.json").exists()


def test_other_settings_data_or_code_neither_resume_nor_destroy(
    command, tiny_run, streets, tiny, tmp_path, monkeypatch
):
    out = shutil.copytree(tiny_run, tmp_path / "run")
    other_data = ("train", streets / "validation", "--out", out, *tiny)
    assert "would replace" in savipp(*command(out, "--start-from", out, "--replace"), fails=True)
    assert "Resuming" not in savipp(*command(out, "--noise-cm=20"))
    (kept,) = out.glob("earlier/*")
    assert outputs(kept) == outputs(tiny_run) != outputs(out)
    assert load_model(kept).record.train.noise_cm == 10
    assert "Resuming" not in savipp(*other_data)
    with monkeypatch.context() as patch:
        patch.setattr(Sources, "digests", lambda *_: {"edited": "0"})
        assert "Resuming" not in savipp(*command(out))
    assert "Resuming from step 6" in savipp(*command(out, "--replace"))
    assert [len(list(out.glob(f"{name}/*"))) for name in ("checkpoints", "earlier")] == [4, 3]
    assert outputs(out) == outputs(tiny_run)


def test_another_programs_weights_are_not_replaced(command, tmp_path):
    (tmp_path / "weights.safetensors").write_text("mine")
    assert "--replace" in savipp(*command(tmp_path), fails=True)


def test_a_finished_run_is_found_without_jax_and_keeps_its_provenance(command, tmp_path):
    run("git", "init", tmp_path)
    run("git", "commit", "--allow-empty", "--message=First", cwd=tmp_path)
    arguments = "--provenance", tmp_path / "made.json", *command(tmp_path / "run")
    with contextlib.chdir(tmp_path):
        savipp(*arguments)
    made = (tmp_path / "made.json").read_text()
    shutil.rmtree(tmp_path / "run/checkpoints")
    run("git", "commit", "--allow-empty", "--message=Later", cwd=tmp_path)
    output = run("savipp", *arguments, cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1")
    assert "holds this run, finished" in output
    assert "jaxlib" not in output
    assert (tmp_path / "made.json").read_text() == made
    assert load_model(tmp_path / "run").record.precision == "float32"


def test_a_damaged_checkpoint_gives_way_to_the_one_before(command, tiny_run, streets, tmp_path):
    out = shutil.copytree(tiny_run, tmp_path / "run")

    def damage(step):
        (out / "run.json").unlink(missing_ok=True)
        for path in out.glob(f"checkpoints/*/{step}/state/**/d/*"):
            path.write_bytes(path.read_bytes()[:100])

    damage(6)
    output = savipp(*command(out, "--validation", streets / "validation"))
    assert "Resuming from step 4" in output
    assert outputs(out) == outputs(tiny_run)
    damage(4)
    damage(6)
    assert "To start again, remove" in savipp(*command(out), fails=True)


def test_a_full_disk_is_named_with_no_traceback(command, tmp_path):
    limited = "bash", "-c", 'ulimit -f 8; exec savipp "$@"', "-", *command(tmp_path)
    output = run(*limited, code=1)
    assert "Traceback" not in output
    assert "File too large" in output.splitlines()[-1]


def test_running_out_of_memory_points_to_accumulation(command, tmp_path, monkeypatch):
    monkeypatch.setattr(
        loop.Loop, "run", lambda *_: jax.numpy.zeros((1 << 23,) * 2).block_until_ready()
    )
    assert "--accumulate" in savipp(*command(tmp_path), fails=True)


def test_a_failed_save_fails_the_run(command, tmp_path, monkeypatch):

    def full_disk(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(ocp.JsonCheckpointHandler, "finalize", full_disk)
    assert "No space left" in savipp(*command(tmp_path, "--steps=1"), fails=True)
    assert not (tmp_path / "run.json").exists()


def test_a_non_finite_loss_names_the_step_and_clip_and_keeps_the_checkpoint(
    command, streets, tiny, tmp_path, monkeypatch
):
    def poisoned(*arguments):
        def spoil(step, batch):
            batch.video[5] *= np.nan if step == 4 else 1
            return batch

        return collated_batches(*arguments).map_with_index(spoil)

    monkeypatch.setattr(loop, "collated_batches", poisoned)
    settings = load_settings(read_params(tiny[1]), "tiny")
    clip = examples_at(
        Clips(open_dataset(streets / "training"), settings.model, settings.train), 4
    )[5]
    assert f"not finite at step 5, on {clip}. The checkpoint of step 4 is kept" in savipp(
        *command(tmp_path), fails=True
    )
    assert saved_steps(tmp_path) == [2, 4]


def test_slot_usage_is_logged_and_collapse_is_announced(command, tiny_run, tmp_path, monkeypatch):
    assert (
        np.loadtxt(tiny_run / "curves/plots/metrics/slots_in_use.tsv", skiprows=1)[:, 1].min() > 1.5
    )
    in_use = losses.slots_in_use
    monkeypatch.setattr(losses, "slots_in_use", lambda logits: in_use(logits.at[:, :, 0].set(1e9)))
    assert "may have collapsed" in savipp(*command(tmp_path, "--steps=2"))


def test_a_tiny_scene_is_overfitted_to_a_high_ari(tmp_path):
    savipp(
        "simulate",
        "--out",
        tmp_path,
        "--scenes=moving",
        "--training-scenes=1",
        "--validation-scenes=0",
        "--frames=6",
    )
    savipp("prepare", "movi", tmp_path / "training", "--out", tmp_path / "data", "--size=32x32")
    (params := tmp_path / "params.yaml").write_text(
        "rows: {savipp_small: {model: {readout: null, decoder: {targets: [flow, rgb]}}}}\n"
        "train: {steps: 300, batch_size: 1, flip: false, shuffle_colours: false}\n"
        "evaluate: {frames: 6, untrained: true}"
    )
    savipp(
        "train", tmp_path / "data", "--out", tmp_path, "--params", params, "--model=savipp_small"
    )
    scores = evaluate(
        str(tmp_path), open_dataset(tmp_path / "data"), read_params(params), on_training_data=True
    ).scores
    assert scores.headline["fg_ari"] > max(75, scores.learning.untrained["fg_ari"])


def test_training_leaves_the_users_git_repository_alone(command, tmp_path, monkeypatch):
    run("git", "init", tmp_path)
    monkeypatch.chdir(tmp_path)
    savipp(*command("run"))
    assert sorted(path.name for path in tmp_path.iterdir()) == [".git", "run"]


def test_a_run_folder_needs_only_its_two_files_and_checks_them(tiny_run, tmp_path):
    for name in ("run.json", "weights.safetensors"):
        shutil.copy(tiny_run / name, tmp_path)
    assert load_model(tmp_path).size == (16, 24)
    (tmp_path / "weights.safetensors").write_bytes(
        (tiny_run / "weights.safetensors").read_bytes()[:-1] + b"?"
    )
    with pytest.raises(SavippError, match="is not the file"):
        load_model(tmp_path)


def test_fine_tuning_takes_the_runs_preset_by_default(streets, tmp_path):
    command = "train", streets / "training", "--steps=0", "--out"
    savipp(*command, tmp_path / "first", "--model=savipp_small")
    savipp(*command, tmp_path / "next", "--start-from", tmp_path / "first")
    assert load_model(tmp_path / "next").record.preset == "savipp_small"
    other = "--start-from", tmp_path / "first", "--model=savipp_lite"
    assert "Its preset is savipp_small" in savipp(*command, tmp_path / "other", *other, fails=True)


def test_fine_tuning_starts_from_the_given_weights(command, tiny_run, tmp_path):
    savipp(*command(tmp_path, "--start-from", tiny_run, "--steps=0", "--seed=5"))
    assert (tmp_path / "weights.safetensors").read_bytes() == (
        tiny_run / "weights.safetensors"
    ).read_bytes()


@pytest.mark.parametrize("name", ["dvc.yaml", "plots/images/figure.png", "metrics.json"])
def test_curves_are_not_written_over_other_files(command, tmp_path, name):
    (mine := tmp_path / "paper" / name).parent.mkdir(parents=True)
    mine.write_text("mine")
    refusal = savipp(*command(tmp_path / "run", "--curves", tmp_path / "paper"), fails=True)
    assert "holds other files" in refusal
    assert mine.read_text() == "mine"


def test_curves_are_not_written_over_another_runs(command, tiny_run, tmp_path):
    assert "holds other" in savipp(*command(tmp_path, "--curves", tiny_run / "curves"), fails=True)


@pytest.fixture
def unfinished(command, tmp_path, monkeypatch):
    """A run that stopped at step 4 of 6, and whose code has since been edited."""
    with monkeypatch.context() as patch:
        patch.setattr(training, "stop_requests", lambda: contextlib.nullcontext((4).__eq__))
        assert "Saved at step 4" in savipp(*command(tmp_path), fails=True)
    monkeypatch.setattr(Sources, "digests", lambda *_: {"edited": "0"})
    return tmp_path


def test_an_unfinished_run_resumes_after_an_edit_that_changes_no_step(
    command, unfinished, tiny_run
):
    assert "Resuming from step 4" in savipp(*command(unfinished))
    assert outputs(unfinished)["weights.safetensors"] == outputs(tiny_run)["weights.safetensors"]


@pytest.mark.parametrize("edited", ["loss", "loader"])
def test_ten_minutes_of_training_are_abandoned_only_on_the_users_word(
    edited, command, unfinished, monkeypatch
):
    if edited == "loss":
        loss = losses.sparse_depth_loss
        monkeypatch.setattr(losses, "sparse_depth_loss", lambda *given: 2 * loss(*given))
    else:
        draw = Clips.draw
        monkeypatch.setattr(Clips, "draw", lambda self, number, rng: draw(self, number // 2, rng))
    short = shutil.copytree(unfinished, unfinished.with_name(f"short-{edited}"))
    assert "Resuming" not in savipp(*command(short))
    (progress,) = unfinished.glob("checkpoints/*/progress.json")
    progress.write_text(json.dumps(json.loads(progress.read_text()) | {"seconds": 660}))
    assert "trained for 11 minutes" in savipp(*command(unfinished), fails=True)
    assert saved_steps(unfinished) == [2, 4]
    assert "Resuming" not in savipp(*command(unfinished, "--restart"))
