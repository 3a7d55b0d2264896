"""`savipp launch`: here, on a real Slurm, and with stand-ins for SkyPilot and a bucket."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_workflow.launch import slurm as slurm_jobs
from savipp_workflow.launch.jobs import Job
from savipp_workflow.launch.launcher import Launcher
from savipp_workflow.plan.study import Plan
from savipp_workflow.workspace import Workspace
from tests.commands import (
    finish,
    free_port,
    kill,
    run,
    saved_steps,
    savipp,
    snapshot,
    start,
    wait_for,
)
from tests.conftest import TINY
from tests.workflow.workspaces import audit, commit, edit, savipp_in, stages_run

STEPS = 1500  # long enough to be interrupted
MINE = """
import numpy as np
import settings

def track(frames, boxes):
    return np.full(frames.shape[:3], settings.ID)
"""


def make_study(folder, streets, rows, seeds=(0,), **sections):
    savipp("init", folder, "--study=smoke")
    params = YAML(typ="safe").load(TINY)
    params["train"] |= {"steps": STEPS, "batch_size": 2}
    params["runtime"] = {"checkpoint_every": 100, "validation_batches": 0, "validation_clips": 0}
    params["rows"]["mine"] = {"model": {"tracker": "mine:track", "files": ["weights.txt"]}}
    params |= {
        "study": {"name": "trial"},
        "data": {"source": "waymo", "path": str(streets / "raw")},
        "prepare": {"size": "16x24"},
        "sweeps": {"all": {"rows": rows, "seeds": list(seeds)}},
    }
    for name, settings in sections.items():
        params[name] = params.get(name, {}) | settings
    YAML().dump(params, folder / "params.yaml")
    (folder / "mine.py").write_text(MINE)
    (folder / "settings.py").write_text("ID = 1")
    (folder / "weights.txt").write_text("none")
    savipp_in(folder, "sync")
    commit(folder)
    return folder


def submitted(output):
    return re.findall(r"^submitted: (\S+)", output, re.M)


def weights(folder):
    return (folder / "weights.safetensors").read_bytes()


def undisturbed(study, seed):
    out = study.with_name(f"undisturbed-{seed}")
    flags = "--params", study / "params.yaml", "--model=tiny", f"--seed={seed}", "--out", out
    savipp("train", study / "out/trial/shards/training", *flags, "--set=runtime.bucket=null")
    return weights(out)


def test_a_failure_stops_only_what_needs_it_and_a_users_code_counts(streets, tmp_path):
    study = make_study(tmp_path / "study", streets, ["mine", "box_copy"])
    (study / "settings.py").write_text("ID = 99")
    assert "Nothing was started" in savipp_in(study, "launch", "--dry-run")
    assert not (study / "dvc.lock").exists()
    said = run("savipp", "launch", cwd=study, code=1)
    (log,) = re.findall(r"baseline@mine failed or was cancelled. Its log: (\S+)", said)
    assert "masks with values from 99 to 99" in (study / log).read_text()
    status = savipp_in(study, "launch", "--status")
    assert re.search(r"box_copy +up to date", status)
    assert re.search(r"mine +failed.*\ntables +stale", status, re.S)

    (study / "settings.py").write_text("ID = 1")
    assert submitted(run("savipp", "launch", cwd=study)) == ["baseline@mine", "tables"]
    assert stages_run(run("dvc", "repro", cwd=study)) == []
    assert audit(study)["complete"]
    assert audit(study, "--rerun=baseline@mine")["identical"]
    (study / "settings.py").write_text("ID = 0")
    problems = [each["problems"] for each in audit(study, fails=True)["stages"] if each["problems"]]
    assert problems[0] == ["code altered: settings"]
    assert stages_run(run("dvc", "repro", cwd=study)) == ["baseline@mine", "tables"]
    (study / "weights.txt").write_text("some")
    assert re.findall(r"^(\S+) .* \$0.00$", savipp_in(study, "launch", "--dry-run"), re.M) == [
        *("baseline@mine", "tables")
    ]


def test_slurm_jobs_that_are_requeued_or_cancelled_or_lose_their_launcher(slurm, streets, tmp_path):
    study = make_study(tmp_path / "study", streets, ["tiny"], seeds=(0, 1))
    launch, runs = (*slurm, "savipp", "launch", "--on=slurm"), study / "out/trial/runs"

    def job_of(seed):
        lines = run(*slurm, "squeue", "--noheader", "--format=%j %i").splitlines()
        (number,) = (line.split()[1] for line in lines if line.startswith(f"train@tiny-{seed}:"))
        return number

    def log():
        return "".join(p.read_text() for p in study.glob("out/trial/jobs/train@tiny-0/*_log.out"))

    launcher = start(*launch, cwd=study)
    wait_for(lambda: all(saved_steps(runs / f"tiny-{seed}") for seed in (0, 1)), launcher)
    requeued, cancelled = job_of(0), job_of(1)
    run(*slurm, "scontrol", "requeue", requeued)
    kill(launcher)
    run(*slurm, "scancel", cancelled)

    launcher = start(*launch, cwd=study)
    wait_for(lambda: "Resuming" in log(), launcher)
    run(*slurm, "scancel", "--signal=USR2", requeued)  # as Slurm does before the time limit
    said = finish(launcher)
    assert log().count("Resuming from step") == 2
    assert submitted(said) == ["train@tiny-1", "evaluate@tiny-1", "tables", "report"]
    assert [weights(runs / f"tiny-{seed}") for seed in (0, 1)] == [
        undisturbed(study, 0),
        undisturbed(study, 1),
    ]
    assert audit(study)["complete"]


@pytest.mark.parametrize("on", [pytest.param("local", marks=pytest.mark.long), "slurm"])
def test_a_detached_launch_is_seen_and_cancelled(on, request, streets, tmp_path):
    beside = request.getfixturevalue("slurm") if on == "slurm" else ()
    study = make_study(tmp_path / "study", streets, ["tiny"], train={"steps": 10**6})
    launch, folder = (*beside, "savipp", "launch"), study / "out/trial/runs/tiny-0"
    run(*launch, f"--on={on}", "--detach", cwd=study)
    second = start(*launch, cwd=study)
    try:
        wait_for(lambda: saved_steps(folder), second)
        assert re.search(r"train@tiny-0 +running", run(*launch, "--status", cwd=study))
    finally:
        run(*launch, "--cancel", cwd=study)
    finish(second, 1)
    (log,) = study.glob("out/trial/jobs/train@tiny-0/*_log.out")  # the two submitted it once
    assert f"Saved at step {saved_steps(folder)[-1]} " in log.read_text()
    assert "running" not in run(*launch, "--status", cwd=study)


@pytest.fixture
def cloud(tmp_path):
    """The command that launches on TPUs, and its environment, with a stand-in for SkyPilot."""
    (tools := tmp_path / "bin").mkdir()
    (tools / "sky").symlink_to(Path(__file__).with_name("fake_sky.py"))
    port = str(free_port())
    one_host = dict.fromkeys(["SLURM_JOB_ID", "SLURM_PROCID", "SLURM_LOCALID"], "0")
    one_host |= {"SLURM_NTASKS": "1", "SLURM_STEP_NODELIST": "localhost"}  # for JAX to find
    one_host |= {"JAX_COORDINATOR_PORT": port, "JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}"}
    cloud = {"PATH": f"{tools}:{os.environ['PATH']}", "FAKE_SKY": str(tools)} | one_host
    hasty = (
        "from savipp_workflow.launch import tpu; tpu.POLL_S = 1; import savipp.cli as c; c.main()"
    )
    return (sys.executable, "-c", hasty, "launch", "--on=tpu"), cloud


def test_a_tpu_run_in_a_bucket_is_killed_resumed_evaluated_and_audited(
    bucket, cloud, streets, tmp_path
):
    in_bucket = {"bucket": f"{bucket}/study"}
    sections = {"prepare": in_bucket, "runtime": in_bucket | {"checkpoint_every": 500}}
    sections["launch"] = {"train": {"tpu": {"accelerator": "tpu-v6e-1"}}}  # for a batch of 2
    study = make_study(tmp_path / "study", streets, ["tiny"], **sections)
    (launch, cloud), tools = cloud, tmp_path / "bin"

    refused = run("sh", "-c", '"$@" </dev/null', "-", *launch, cwd=study, code=1, **cloud)
    assert "Nothing was started" in refused
    assert not (study / "out/trial/shards").exists()
    launcher = start(*launch, "--yes", cwd=study, **cloud)
    wait_for((tools / "calls").exists, launcher)
    launcher.send_signal(signal.SIGKILL)
    launcher.communicate()
    run(*launch, cwd=study, **cloud)  # it attaches, so there is nothing to agree to

    assert len((tools / "calls").read_text().split()) == 1
    assert "Resuming from step 500" in (tools / "log").read_text()
    remote = f"{bucket}/study/out/trial/runs/tiny-0"
    assert storage.read_bytes(f"{remote}/weights.safetensors") == undisturbed(study, 0)
    assert any(name.startswith("tensorboard/") for name in storage.names_under(remote))
    trained = json.loads((study / "results/trial/runs/tiny-0/train.provenance.json").read_text())
    assert trained["commit"] == run("git", "rev-parse", "HEAD", cwd=study).strip()
    assert trained["hardware"]["cores"]
    assert audit(study)["complete"]
    assert stages_run(run("dvc", "repro", cwd=study)) == ["check"]  # of the bucket, as always
    com = json.loads((study / "results/trial/runs/tiny-0/scores.json").read_text())["tracking"][
        "overall"
    ]["com"]
    assert f"com {round(com, 2):g}," in savipp("evaluate", remote, streets / "validation")


def outputs_of(study):
    files = snapshot(study)
    return {n: d for n, d in files.items() if not re.match(r"\.|out/(\.|trial/(jobs|plan)/)", n)}


@pytest.mark.long
@pytest.mark.parametrize("on", ["local", "slurm"])
def test_a_trial_prices_the_study_and_leaves_its_outputs_alone(on, request, streets, tmp_path):
    beside = request.getfixturevalue("slurm") if on == "slurm" else ()
    study = make_study(tmp_path / "study", streets, ["tiny", "box_copy"], seeds=(0, 1))
    launch = *beside, "savipp", "launch", f"--on={on}"
    run("dvc", "repro", "prepare@training", cwd=study)  # which the trial reads where it lies
    before = outputs_of(study)
    said = run(*launch, "--trial", cwd=study)
    assert sorted(submitted(said)) == [
        *("baseline@box_copy", "check", "evaluate@tiny-0", "prepare@validation", "train@tiny-0")
    ]
    assert outputs_of(study) == before
    assert not (study / "out/trial/jobs/trial/work").exists()
    (log,) = study.glob("out/trial/jobs/trial/train@tiny-0/*_log.out")
    assert "Resuming from step 2" in log.read_text()
    assert re.search(r"^tiny-0 +1 x cpu +\d+ ms .* (keeps up|adds \d+ %)$", said, re.M)
    assert re.search(r"^evaluate@tiny-1 .* trial ", said, re.M)

    (kept,) = (p for p in study.glob("out/trial/jobs/measured/*") if b"step_s" in p.read_bytes())
    step_s = json.loads(kept.read_text())["timing"]["step_s"]
    edit(study / "params.yaml", f"steps: {STEPS}", "steps: 1000000000")
    (days,) = re.findall(r"train@tiny-1 +(\S+) days +trial", run(*launch, "--dry-run", cwd=study))
    assert float(days) == pytest.approx(1e9 * step_s / 86400, abs=0.51)
    edit(study / "params.yaml", "batch_size: 2", "batch_size: 4")
    assert re.search(r"train@tiny-1 +\? ", run(*launch, "--dry-run", cwd=study))


@pytest.mark.long
def test_a_trial_on_tpus_outlives_a_preemption_and_empties_its_bucket(
    bucket, cloud, streets, tmp_path
):
    in_bucket = {"bucket": f"{bucket}/study"}
    sections = {"prepare": in_bucket, "runtime": in_bucket, "train": {"batch_size": 8}}
    sections["launch"] = {"train": {"tpu": {"price_per_chip": 1000}}}
    study, (launch, cloud) = make_study(tmp_path / "study", streets, ["tiny"], **sections), cloud
    said = run(*launch, "--trial", "--yes", cwd=study, **cloud)
    assert re.search(r"^train@tiny-0 .* trial +\$\d", said, re.M)
    assert storage.names_under(f"{bucket}/study") == []


@pytest.fixture
def queue(streets, tmp_path, monkeypatch):
    """A launcher of two jobs in a row, and a Slurm whose answers are the files in a folder."""
    (tools := tmp_path / "bin").mkdir()
    scripts = {"srun": "", "squeue": "cat queue", "sbatch": "cat refusal >&2; [ ! -s refusal ] &&"}
    scripts["sbatch"] += " echo >>submitted && echo Submitted batch job 7"
    for name, script in scripts.items():
        (tools / name).write_text(f"#!/bin/sh\ncd {tools}\n{script}")
        (tools / name).chmod(0o755)
    for name in ("queue", "refusal"):
        (tools / name).touch()
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    monkeypatch.chdir(study := make_study(tmp_path / "study", streets, ["box_copy"]))
    launcher = Launcher(Plan(Workspace(study)), "slurm")
    launcher.states = {"check": "waiting", "baseline@box_copy": "waiting"}

    def poll(**answers):
        for name, text in answers.items():
            (tools / name).write_text(text.format(slurm_jobs._suffix(launcher.jobs["check"])))
        launcher.queue = launcher.cluster.queue()
        for job in launcher.named("waiting", "submitted"):
            launcher._advance(job)
        return list(launcher.states.values())

    return poll


def test_slurms_limit_on_jobs_and_late_files_are_waited_for(queue, monkeypatch):
    full = "sbatch: error: QOSMaxSubmitJobPerUserLimit\nsbatch: error: Batch job submission failed"
    with pytest.raises(SavippError, match="Slurm refused check"):
        queue(refusal=full.replace("MaxSubmitJobPerUser", "MaxWallDurationPerJob"))
    monkeypatch.setattr(slurm_jobs, "FULL_S", 0)
    assert queue(refusal=full) == ["waiting", "waiting"]
    assert queue(refusal="") == ["submitted", "submitted"]

    ended = "7|COMPLETED|None|check{0}\n8|RUNNING|None|baseline@box_copy{0}"
    assert queue(queue=ended) == ["submitted", "submitted"]  # and its receipt is not seen yet
    monkeypatch.setattr(Job, "is_done", lambda job: job.name == "check")
    assert queue() == ["done", "submitted"]
    assert queue(queue="8|FAILED|None|baseline@box_copy{0}") == ["done", "failed"]
