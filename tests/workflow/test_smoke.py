"""The smoke study under real DVC, in scratch copies, and the audit of it."""

import contextlib
import json
import os
import re
import shutil
import sys

import pytest
from ruamel.yaml import YAML

from tests.commands import kill, run, saved_steps, savipp, start, wait_for
from tests.shared_data import ROOT

SMOKE, LOCK, PARAMS = (f"studies/smoke/{name}" for name in ("dvc.yaml", "dvc.lock", "params.yaml"))
RUN = "out/smoke/runs/savipp_lite-0-0"


def stages_run(output):
    return re.findall(r"Running stage '.*:(.*)'", output)


def repro(folder, **environment):
    return stages_run(run("dvc", "repro", SMOKE, cwd=folder, **environment))


def commit(folder):
    run("git", "add", "--all", cwd=folder)
    run("git", "commit", "--quiet", "--message=Work", cwd=folder)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def audit(folder, *flags, fails=False):
    with contextlib.chdir(folder):
        output = savipp("audit", "smoke", "--json", *flags, fails=fails)
    return json.loads(output[output.index("{\n") :])


def broken(folder):
    return {
        s["stage"]: " ".join(s["problems"])
        for s in audit(folder, fails=True)["stages"]
        if s["problems"]
    }


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree, as a repository of one commit."""
    folder = tmp_path_factory.mktemp("source")
    for name in run(
        "git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT
    ).splitlines():
        if (ROOT / name).is_file() and not name.startswith("results/smoke") and name != LOCK:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", "--quiet", folder)
    commit(folder)
    return folder


@pytest.fixture(scope="module")
def finished(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    run("git", "clone", "--quiet", source, folder)
    assert len(repro(folder)) == 11
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_a_second_repro_does_nothing_and_dvc_sees_the_results(finished):
    """Field report 27."""
    (finished / "model/savipp_model/nn/__pycache__").mkdir()
    (finished / "model/savipp_model/nn/__pycache__/stray.pyc").write_text("stray")
    assert repro(finished) == []
    assert "tracking.box_copy/0.com" in run(
        "dvc", "metrics", "show", "results/smoke/metrics.json", cwd=finished
    )
    plots = run("dvc", "plots", "show", "smoke_noise", "smoke_loss", "--json", cwd=finished)
    assert "box_copy" in plots
    assert '"step": "6"' in plots
    head = run("git", "rev-parse", "HEAD", cwd=finished)[:10]
    assert f"commit {head}." in (finished / "results/smoke/tracking.md").read_text()


def test_another_noise_level_runs_only_its_own_stages_and_survives_a_kill(copy):
    """Field report 24."""
    edit(copy / PARAMS, "noise_cm: [0]", "noise_cm: [0, 10]")
    process = start("dvc", "repro", SMOKE, cwd=copy)
    # Either seed may come first: DVC takes independent stages in the order of their hashes.
    wait_for(lambda: any(map(saved_steps, copy.glob("out/smoke/runs/savipp_lite-10-*"))), process)
    assert stages_run(kill(process)) in (["train@savipp_lite-10-0"], ["train@savipp_lite-10-1"])
    output = run("dvc", "repro", SMOKE, cwd=copy)
    assert "Resuming from step" in output
    noisy = [f"{stage}@savipp_lite-10-{seed}" for stage in ("train", "evaluate") for seed in (0, 1)]
    assert sorted(stages_run(output)) == sorted([*noisy, "tables", "report"])


def test_a_clone_at_another_path_gives_the_same_hashes(source, finished, tmp_path):
    run("git", "clone", "--quiet", source, tmp_path / "some/where else")
    repro(tmp_path / "some/where else")
    assert YAML().load(tmp_path / "some/where else" / LOCK) == YAML().load(finished / LOCK)


def test_a_third_clone_tells_absent_from_altered_and_passes_after_a_pull(copy, tmp_path):
    run("dvc", "remote", "add", "--default", "shared", tmp_path / "remote", cwd=copy)
    commit(copy)
    run("dvc", "push", SMOKE, cwd=copy)
    run("git", "clone", "--quiet", copy, third := tmp_path / "third")
    before = audit(third)
    assert (before["passed"], before["complete"]) == (True, False)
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
    assert set(problems) == {"train@savipp_lite-0-0", "train@savipp_lite-0-1"}
    assert "train.steps was 6 and is now 7" in problems["train@savipp_lite-0-0"]


def test_changed_model_code(copy):
    edit(copy / "model/savipp_model/nn/corrector.py", "1e-8", "1e-7")
    problems = broken(copy)
    assert "model/savipp_model/nn/corrector.py" in problems["train@savipp_lite-0-0"]
    assert "prepare@training" not in problems


def test_a_leaked_segment(copy):
    shutil.copy(min(copy.glob("out/smoke/raw/training/*")), copy / "out/smoke/raw/validation")
    with contextlib.chdir(copy):
        savipp(
            "prepare",
            "waymo",
            "out/smoke/raw/validation",
            "--params",
            PARAMS,
            "--out=out/smoke/shards/validation",
        )
    assert "leak: simulated_training_0_00000" in broken(copy)["prepare@validation"]


def test_a_missing_seed(copy):
    shutil.rmtree(copy / "results/smoke/runs/savipp_lite-0-1")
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
    "stage", ["prepare@validation", "verify", "train@savipp_lite-0-0", "tables"]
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


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_init_from_an_installed_package(source, tmp_path, kind):
    """Field report 13. The study is run in full from the wheel, and as far as shards from git."""
    package = f"git+file://{source}"
    if kind == "wheel":
        run("uv", "build", "--wheel", "--out-dir", tmp_path, source)
        package = next(tmp_path.glob("*.whl")).as_uri()
    run("uv", "venv", "--python", sys.executable, tmp_path / "venv")
    install = "uv", "pip", "install", "--python", tmp_path / "venv/bin/python"
    run(*install, "--constraint", ROOT / "requirements.txt", f"savipp[workflow] @ {package}")
    run(*install, "--no-deps", "waymo-open-dataset-tf-2-12-0==1.6.7")
    tools, workspace = tmp_path / "venv/bin", tmp_path / "workspace"
    environment = {"PATH": f"{tools}{os.pathsep}{os.defpath}", "cwd": workspace}
    run(tools / "savipp", "init", workspace)
    commit(workspace)
    assert (workspace / "model/savipp_model").resolve().is_relative_to(tmp_path / "venv")
    run(
        tools / "dvc",
        "repro",
        SMOKE if kind == "wheel" else f"{SMOKE}:prepare@training",
        **environment,
    )
    assert (workspace / "out/smoke/shards/training/manifest.json").is_file()
    if kind == "wheel":
        assert "Passed" in run(tools / "savipp", "audit", "smoke", **environment)
