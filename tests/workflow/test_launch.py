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
from tests.commands import finish, free_port, kill, run, saved_steps, savipp, start, wait_for
from tests.conftest import TINY
from tests.slurm import why_no_slurm
from tests.workflow.workspaces import audit, commit, savipp_in, stages_run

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
    (log,) = re.findall(r"tracker_1@mine failed or was cancelled. Its log: (\S+)", said)
    assert "masks with values from 99 to 99" in (study / log).read_text()
    status = savipp_in(study, "launch", "--status")
    assert re.search(r"box_copy +up to date", status)
    assert re.search(r"mine +failed.*\ntables +stale", status, re.S)

    (study / "settings.py").write_text("ID = 1")
    assert submitted(run("savipp", "launch", cwd=study)) == ["tracker_1@mine", "tables"]
    assert stages_run(run("dvc", "repro", cwd=study)) == []
    assert audit(study)["complete"]
    assert audit(study, "--rerun=tracker_1@mine")["identical"]
    (study / "settings.py").write_text("ID = 0")
    problems = [each["problems"] for each in audit(study, fails=True)["stages"] if each["problems"]]
    assert problems[0] == ["code altered: settings"]
    assert stages_run(run("dvc", "repro", cwd=study)) == ["tracker_1@mine", "tables"]
    (study / "weights.txt").write_text("some")
    assert re.findall(r"^(\S+) .* \$0.00$", savipp_in(study, "launch", "--dry-run"), re.M) == [
        *("tracker_1@mine", "tables")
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


def test_a_tpu_run_in_a_bucket_is_killed_resumed_evaluated_and_audited(bucket, streets, tmp_path):
    in_bucket = {"bucket": f"{bucket}/study"}
    sections = {"prepare": in_bucket, "runtime": in_bucket | {"checkpoint_every": 500}}
    study = make_study(tmp_path / "study", streets, ["tiny"], **sections)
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
    launch = sys.executable, "-c", hasty, "launch", "--on=tpu"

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


PARSE = """
import pathlib, sys
import click, sky
from sky.client.cli import command

specs = sorted(pathlib.Path(sys.argv[1]).glob("*/sky.yaml"))
for path in specs:
    task = sky.Task.from_yaml(str(path))
    task.validate_name(), task.validate_run(), task.expand_and_validate_workdir()
    (wanted,) = task.resources
    assert wanted.use_spot and wanted.zone == "us-central2-b"
    assert wanted.job_recovery["recover_on_exit_codes"] == [143]
    print(task.name, *wanted.accelerators)
for name, words in {
    "launch": [str(specs[0]), "--yes", "--output", "id"],
    "queue": ["--skip-finished", "--all", "--output", "json"],
    "cancel": ["--yes", "1", "2"],
}.items():
    command.jobs.commands[name].make_parser(click.Context(command.jobs)).parse_args(words)
"""


@pytest.mark.skipif(bool(why_no_slurm()), reason="SkyPilot may run only where there is no network")
def test_the_waymo_studys_specs_load_in_skypilot(tmp_path):
    savipp("init", study := tmp_path / "study", "--study=waymo")
    commit(study)
    said = savipp_in(study, "launch", "--on=tpu", "--dry-run")
    assert re.search(r"train@savipp-128x192-0-100-0 +2 days +\$1,236", said)
    assert "Set prepare.bucket and runtime.bucket" in savipp_in(
        study, "launch", "--on=tpu", fails=True
    )
    run("uv", "venv", "--python", sys.executable, tmp_path / "sky")
    run("uv", "pip", "install", "--python", tmp_path / "sky/bin/python", "skypilot==0.14.3")
    parser = "unshare", "--net", tmp_path / "sky/bin/python", "-c", PARSE, study / "out/waymo/jobs"
    loaded = run(*parser, HOME=str(tmp_path), SKYPILOT_DISABLE_USAGE_COLLECTION="1")
    assert len({line for line in loaded.splitlines() if line.startswith("savipp-")}) == 51
    assert (loaded.count(" tpu-v4-16"), loaded.count(" tpu-v4-8")) == (45, 6)
