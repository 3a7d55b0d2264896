"""The smoke study under real DVC, in scratch copies, and the audit of it."""

import importlib.metadata
import json
import os
import shutil
import time

import PIL.Image
import pytest
from ruamel.yaml import YAML

from tests.commands import finish, kill, run, saved_steps, start, wait_for
from tests.workflow import workspaces
from tests.workflow.workspaces import commit, edit, savipp_in, stages_run

SMOKE, LOCK, PARAMS = (f"studies/smoke/{name}" for name in ("dvc.yaml", "dvc.lock", "params.yaml"))
RUN = "out/smoke/runs/savipp_lite-0-0"
TRAINING = ["train@savipp_lite-0-0", "train@savipp_lite-0-1"]


def repro(folder, **environment):
    return stages_run(run("dvc", "repro", SMOKE, cwd=folder, **environment))


def audit(folder, *flags, fails=False):
    return workspaces.audit(folder, "smoke", *flags, fails=fails)


def broken(folder):
    return {
        s["stage"]: " ".join(s["problems"])
        for s in audit(folder, fails=True)["stages"]
        if s["problems"]
    }


@pytest.fixture(scope="module")
def finished(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    run("git", "clone", "--quiet", source, folder)
    assert len(repro(folder)) == 12
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_a_second_repro_does_nothing_and_dvc_sees_the_results(finished):
    (finished / "model/savipp_model/layers/__pycache__").mkdir(exist_ok=True)
    (finished / "model/savipp_model/layers/__pycache__/stray.pyc").write_text("stray")
    assert repro(finished) == []
    assert "tracking.box_copy/0.com" in run(
        "dvc", "metrics", "show", "results/smoke/metrics.json", cwd=finished
    )
    plots = run("dvc", "plots", "show", "smoke_noise", "smoke_loss", "--json", cwd=finished)
    assert "box_copy" in plots
    assert '"step": "6"' in plots
    head = run("git", "rev-parse", "HEAD", cwd=finished)[:10]
    assert f"commit {head}." in (finished / "results/smoke/tracking.md").read_text()


def test_the_papers_figures_are_written(finished):
    for name in ("comparison", "long_clip"):
        figure = finished / "results/smoke/figures" / name
        assert figure.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        with PIL.Image.open(figure.with_suffix(".png")) as picture:
            assert picture.getcolors(256) is None  # more colours than an empty grid has


@pytest.mark.long
def test_another_noise_level_runs_only_its_own_stages_and_survives_a_kill(copy):
    edit(copy / PARAMS, "noise_cm: [0]", "noise_cm: [0, 10]")
    savipp_in(copy, "sync", "smoke")
    process = start("dvc", "repro", SMOKE, cwd=copy)
    # Either seed may come first: DVC takes independent stages in the order of their hashes.
    wait_for(lambda: any(map(saved_steps, copy.glob("out/smoke/runs/savipp_lite-10-*"))), process)
    assert stages_run(kill(process)) in (["train@savipp_lite-10-0"], ["train@savipp_lite-10-1"])
    output = run("dvc", "repro", SMOKE, cwd=copy)
    assert "Resuming from step" in output
    noisy = [f"{stage}@savipp_lite-10-{seed}" for stage in ("train", "evaluate") for seed in (0, 1)]
    assert sorted(stages_run(output)) == sorted([*noisy, "tables", "report"])


def test_a_comment_and_an_edit_to_another_model_redo_nothing(copy):
    edit(
        copy / "model/savipp_model/families/region/network/model.py",
        "class Reg",
        "# A comment.\nclass Reg",
    )
    edit(
        copy / "model/savipp_model/families/forecaster/layered.py",
        "class LayeredForecaster",
        "A = 1\nclass LayeredForecaster",
    )
    assert audit(copy)["complete"]
    assert repro(copy) == []


def test_a_change_to_the_loss_retrains_with_the_clones_own_code(copy, finished):
    edit(
        copy / "model/savipp_model/families/region/network/losses.py",
        "weights.presence * ~",
        "3 * ~",
    )
    assert stages_run(run("dvc", "repro", f"{SMOKE}:{TRAINING[0]}", cwd=copy)) == TRAINING[:1]
    weights = (folder / RUN / "weights.safetensors" for folder in (copy, finished))
    assert len({path.read_bytes() for path in weights}) == 2


def test_a_stage_started_for_a_finished_run_changes_nothing(copy):
    shutil.rmtree(copy / RUN / "checkpoints")
    commit(copy)
    output = run("dvc", "repro", "--force", "--single-item", f"{SMOKE}:{TRAINING[0]}", cwd=copy)
    assert "holds this run, finished" in output
    assert run("git", "status", "--porcelain", cwd=copy) == ""


def test_a_new_library_is_noted_and_breaks_nothing(finished, monkeypatch):
    version = importlib.metadata.version
    monkeypatch.setattr(importlib.metadata, "version", lambda n: "9" if n == "jax" else version(n))
    result = audit(finished)
    assert result["complete"]
    assert [(note[:7], note[-8:]) for note in result["libraries"]] == [("jax was", "is now 9")]


def test_a_clone_at_another_path_gives_the_same_hashes_on_slurm(source, finished, slurm, tmp_path):
    run("git", "clone", "--quiet", source, clone := tmp_path / "some/where else")
    launcher, at_once = start(*slurm, "savipp", "launch", "smoke", "--on=slurm", cwd=clone), {0}
    while launcher.poll() is None:
        at_once.add(len(run(*slurm, "squeue", "--noheader", "--states=running").splitlines()))
        time.sleep(0.5)
    assert "Recorded 12 stages" in finish(launcher)
    assert max(at_once) == 2
    assert YAML().load(clone / LOCK) == YAML().load(finished / LOCK)
    assert repro(clone) == []
    assert audit(clone)["complete"]


def test_a_third_clone_tells_absent_from_altered_and_passes_after_a_pull(copy, tmp_path):
    run("dvc", "remote", "add", "--default", "shared", tmp_path / "remote", cwd=copy)
    commit(copy)
    run("dvc", "push", SMOKE, cwd=copy)
    run("git", "clone", "--quiet", copy, third := tmp_path / "third")
    before = audit(third)
    assert (before["passed"], before["complete"]) == (True, False)
    savipp_in(third, "tables", "results/smoke", "--always=segmentation")  # from records.json alone
    assert run("git", "status", "--porcelain", cwd=third) == ""
    edit(
        third / "results/smoke/records.json",
        '"frames_outside_windows":0',
        '"frames_outside_windows":1',
    )
    assert "records.json has another" in broken(third)["evaluate@savipp_lite-0-0"]
    run("git", "checkout", "results", cwd=third)
    run("dvc", "pull", SMOKE, cwd=third)
    assert audit(third)["complete"]
    assert not list(third.glob("out/smoke/runs/*/checkpoints"))


def test_a_flipped_byte_in_a_shard(copy):
    shard = min(copy.glob("out/smoke/shards/training/shards/*"))
    data, stat = bytearray(shard.read_bytes()), shard.stat()
    data[500] ^= 1
    shard.write_bytes(data)
    os.utime(shard, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert shard.name in broken(copy)["prepare@training"]


def test_a_swapped_checkpoint(copy):
    for name in ("weights.safetensors", "run.json"):
        shutil.copy(copy / "out/smoke/runs/savipp_lite-0-1" / name, copy / RUN)
    problems = broken(copy)
    assert f"{RUN}/weights.safetensors" in problems["train@savipp_lite-0-0"]
    assert "train@savipp_lite-0-1" not in problems


def test_an_edited_table_cell_even_with_the_lock_rewritten(copy):
    edit(copy / "results/smoke/tracking.csv", "box_copy,0,1,", "box_copy,0,1,1")
    run("dvc", "commit", "--force", f"{SMOKE}:tables", cwd=copy)
    assert "tracking.csv departs from the scores at box_copy,0: com" in broken(copy)["tables"]


def test_an_edited_parameter(copy):
    edit(copy / PARAMS, "steps: 6", "steps: 7")
    problems = broken(copy)
    assert {name.partition("@")[0] for name in problems} == {
        "train",
        "evaluate",
        "tables",
        "report",
    }
    assert "train.steps was 6 and is now 7" in problems["train@savipp_lite-0-0"]


def test_changed_model_code(copy):
    edit(copy / "model/savipp_model/families/region/network/corrector.py", "3**0.5", "3")
    run("dvc", "repro", f"{SMOKE}:plan", cwd=copy)
    run("dvc", "commit", "--force", SMOKE, cwd=copy)  # which claims that the new code made them
    problems = broken(copy)
    assert "savipp_model.families.region.network.corrector" in problems["train@savipp_lite-0-0"]
    assert "prepare@training" not in problems


def test_a_leaked_segment(copy):
    shutil.copy(min(copy.glob("out/smoke/raw/training/*")), copy / "out/smoke/raw/validation")
    command = "prepare", "waymo", "out/smoke/raw/validation", "--params", PARAMS
    savipp_in(copy, *command, "--out=out/smoke/shards/validation")
    assert "leak: simulated_training_0_00000" in broken(copy)["prepare@validation"]


def test_a_missing_seed(copy):
    shutil.rmtree(copy / "results/smoke/runs/savipp_lite-0-1")
    (copy / "results/smoke/records.json").write_text("{}")
    assert "savipp_lite (seed 1)" in broken(copy)["tables"]


def test_a_cell_is_traced_to_its_sources(finished):
    trace = audit(finished, "--trace=tracking:savipp_lite,0:com")
    assert float(trace["cells"]["com"]) == pytest.approx(
        sum(r["scores"]["com"] for r in trace["runs"]) / 2, abs=0.006
    )
    assert trace["runs"][0]["weights"] == f"{RUN}/weights.safetensors"
    (source,) = trace["datasets"]["out/smoke/shards/training"][0]["sources"]
    assert (finished / source).is_file()


@pytest.mark.parametrize(
    "stage",
    [
        "prepare@validation",
        "verify",
        "train@savipp_lite-0-0",
        "evaluate@savipp_lite-0-0",
        "tables",
        "report",
    ],
)
def test_a_rerun_matches_bit_for_bit(finished, stage):
    result = audit(finished, "--rerun", stage)
    assert (result["same_hardware"], result["different"]) == (True, [])
    assert result["identical"]


def test_a_rerun_on_other_hardware_has_a_tolerance(copy):
    stage, folder = "baseline@box_copy", copy / "results/smoke/runs/box_copy"
    original = (folder / "scores.json").read_text()
    com = json.loads(original)["tracking"]["overall"]["com"]

    def recorded_as(value):
        (folder / "scores.json").write_text(original.replace(f'"com":{com}', f'"com":{value}'))
        run("dvc", "commit", "--force", f"{SMOKE}:{stage}", cwd=copy)

    recorded_as(com + 0.1)
    assert audit(copy, "--rerun", stage, fails=True)["different"]
    edit(folder / "evaluate.provenance.json", '"cpu":"', '"cpu":"another ')
    assert audit(copy, "--rerun", stage)["within_tolerance"]
    recorded_as(com + 5)
    assert audit(copy, "--rerun", stage, fails=True)["different"]
