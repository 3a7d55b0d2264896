"""What `launch` says and refuses before it spends, and its jobs as SkyPilot itself reads them."""

import functools
import json
import os
import re
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from savipp_workflow.launch import tpu_spec
from savipp_workflow.launch.clusters import ClusterEntry, with_gpus
from savipp_workflow.launch.launcher import Launcher
from savipp_workflow.plan.study import Plan
from savipp_workflow.workspace import Workspace
from tests.commands import run, savipp
from tests.shared_data import ROOT
from tests.slurm import why_no_slurm
from tests.workflow.workspaces import blocks, commit

WAYMO = (ROOT / "studies/waymo/params.yaml").read_text()
FIRST = re.search(r"^# (sweeps:\n)# (.*\n)", WAYMO, re.M).expand(r"\1\2")


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    savipp("init", folder := tmp_path_factory.mktemp("waymo") / "study", "--study=waymo")
    commit(folder)
    return folder


@pytest.fixture
def study(workspace, bucket, monkeypatch):
    """Makes it the small first study, in a bucket, with these settings by dotted name."""

    def make(settings=None, sweeps=FIRST):
        params = YAML(typ="safe").load(WAYMO) | (YAML(typ="safe").load(sweeps) or {})
        for name, value in (
            {"prepare.bucket": bucket, "runtime.bucket": bucket} | (settings or {})
        ).items():
            *path, key = name.split(".")
            functools.reduce(dict.get, path, params)[key] = value
        YAML().dump(params, workspace / "params.yaml")
        savipp("sync")

    monkeypatch.chdir(workspace)
    return make


def dry_run(on="tpu", fails=False):
    return savipp("launch", "--dry-run", f"--on={on}", fails=fails)


def cost():
    return int(re.search(r"Estimated cost: \$([\d,]+)\.", dry_run())[1].replace(",", ""))


def test_the_docs_start_from_the_first_study():
    assert FIRST in "".join(blocks("tutorial", "yaml"))


def test_the_estimate_follows_the_job(study):
    study()
    whole = cost()
    study({"train.steps": 50_000})
    assert cost() == pytest.approx(whole / 10, abs=1)
    study({"train.batch_size": 128, "launch.train.tpu.accelerator": "tpu-v4-32"})
    assert cost() == pytest.approx(2 * whole, abs=1)
    study({"launch.train.tpu.price_per_chip": None})
    assert "Estimated cost: unknown." in dry_run()
    assert re.search(r"^train@\S+ .* days +operations +\?$", dry_run("slurm"), re.M)


@pytest.mark.parametrize(
    ("on", "settings", "cause"),
    [
        ("tpu", {"launch.train.tpu.accelerator": "tpu-v9-16"}, "There is no TPU 'tpu-v9-16'"),
        ("tpu", {"launch.train.tpu.accelerator": "tpu-v4-12"}, "The sizes of v4 are 8, 16"),
        ("tpu", {"train.batch_size": 60}, "a batch of 60 does not divide among 8 devices"),
        ("tpu", {"runtime.accumulate": 3}, "runtime.accumulate is one of 1, 2, 4, 8"),
        ("tpu", {"runtime.bucket": None}, "Set prepare.bucket and runtime.bucket"),
        ("tpu", {"runtime.bucket": "gs://absent/a"}, "The bucket of gs://absent/a does not exist"),
        ("slurm", {"launch.train.gpu_model": "z100"}, "no figures for the GPU 'z100'"),
        ("local", {}, "asks for GPUs, and this machine has none"),
    ],
)
def test_what_cannot_run_is_refused(study, on, settings, cause, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    study(settings)
    assert cause in dry_run(on, fails=True)


def test_a_batch_too_large_is_refused_with_the_accumulate_that_fits(study, workspace):
    study({"train.batch_size": 4096})
    refusal = dry_run("slurm", fails=True)
    (parts,) = re.findall(r"GiB of memory .* It fits with runtime.accumulate: (\d+)", refusal)
    study({"train.batch_size": 4096, "runtime.accumulate": int(parts)})
    dry_run("slurm")


def test_a_local_card_is_judged_by_what_its_driver_reports(study, monkeypatch, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'NVIDIA A100-SXM4-40GB, 2048'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    study({"train.batch_size": 8})
    said = dry_run("local", fails=True)
    assert re.search(r"^train@.* operations", said, re.M)
    assert "on each NVIDIA A100-SXM4-40GB, which has 1.5 to use" in said


def test_jobs_know_what_they_were_given_and_what_a_cancel_loses(study, workspace):
    study(sweeps="sweeps: {a: {rows: [savipp, box_copy], data: [128x192]}}\nstudy: {name: waymo}")
    launcher = Launcher(Plan(Workspace(workspace)), "tpu")
    checked = [name for name, job in launcher.jobs.items() if with_gpus(job, 1).environment]
    assert checked == ["train@savipp-128x192", "evaluate@savipp-128x192", "report"]
    entries = ClusterEntry("sky:3", "running"), ClusterEntry("3", "running")
    assert list(map(launcher.cluster.saves_when_cancelled, entries)) == [False, True]


@pytest.mark.skipif(bool(why_no_slurm()), reason="SkyPilot may run only where there is no network")
def test_skypilot_can_start_the_waymo_studys_jobs(study, workspace, tmp_path):
    def tpu(row, **settings):
        return {f"rows.{row}.launch": {"train": {"tpu": settings}}}

    image = "us-docker.pkg.dev/project/images/savipp"
    rows = tpu("savi_rgb", accelerator="tpu-v5litepod-8", image=image)
    rows |= tpu("savi_depth", accelerator="tpu-v6e-8") | tpu("supervised", zone="us-central2-b")
    study(rows, sweeps="")
    launcher = Launcher(Plan(Workspace(workspace)), "tpu")
    trainings = [job for job in launcher.jobs.values() if job.trains]
    launcher.cluster.preview(trainings)
    commands = {j.name: [str(j.folder / "sky.yaml"), *tpu_spec.launch_flags(j)] for j in trainings}

    run("uv", "venv", "--python", sys.executable, tmp_path / "sky")
    run("uv", "pip", "install", "--python", tmp_path / "sky/bin/python", "skypilot==0.14.3")
    reader = tmp_path / "sky/bin/python", Path(__file__).with_name("real_sky.py")
    quiet = {"HOME": str(tmp_path), "SKYPILOT_DISABLE_USAGE_COLLECTION": "1"}
    said = run("unshare", "--net", *reader, json.dumps(commands), **quiet)
    read = json.loads(said.splitlines()[-1])
    assert len({job["name"] for job in read.values()}) == 51
    assert all(job["has_controller"] for job in read.values())
    zoned = read["train@supervised-128x192-0-100-0"]
    assert (zoned["zone"], zoned["has_controller_unaided"]) == ("us-central2-b", False)
    assert {job["accelerator"]: job["runtime"] for job in read.values()} == {
        "tpu-v4-16": "tpu-ubuntu2204-base",
        "tpu-v4-8": "tpu-ubuntu2204-base",
        "tpu-v5litepod-8": "v2-alpha-tpuv5-lite",
        "tpu-v6e-8": "v2-alpha-tpuv6e",
    }
    assert {job["registry"] for job in read.values()} == {None, "us-docker.pkg.dev"}
    for job in read.values():
        assert job["restarts"] == [True, True, True, False, True]  # four errors, then a preemption
        assert job["spot"]
        assert job["envs"]["SAVIPP_ACCELERATOR"] == "tpu"
