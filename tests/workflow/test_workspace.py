"""Workspaces that `savipp init` makes, under real DVC."""

import csv
import io
import shutil

import pandas as pd
import pytest
from dvc.repo import Repo

from savipp import load_model
from tests.commands import run, savipp
from tests.workflow.workspaces import audit, commit, edit, savipp_in, stages_run

RATE = "  rate: {rows: [savipp_lite], train.learning_rate: [0.003, 0.007], seeds: [0]}\n"


def stage_names(folder):
    with Repo(str(folder)) as repo:
        return {stage.name for stage in repo.index.stages}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    savipp("init", folder, "--study=smoke")
    edit(folder / "params.yaml", "verify:\n  segments: 1\n  frames: 1\n", "")
    edit(
        folder / "params.yaml", "preset: savipp_lite", "preset: savipp_small"
    )  # quicker to compile
    edit(folder / "params.yaml", "seeds: [0, 1]", "seeds: [0]")
    edit(folder / "params.yaml", "[box_copy, box_flow]", "[box_copy]")
    savipp_in(folder, "sync")
    commit(folder)
    run("dvc", "repro", cwd=folder)
    commit(folder)
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy", symlinks=True)


@pytest.mark.long
def test_a_sweep_of_any_setting_needs_a_sync_and_becomes_a_column(copy):
    before = stage_names(copy)
    edit(copy / "params.yaml", "  baselines:", f"{RATE}  baselines:")
    stopped = run("dvc", "repro", cwd=copy, code=255)
    assert "Run `savipp sync smoke`" in stopped
    assert stages_run(stopped) == []
    savipp_in(copy, "sync")
    runs = [f"savipp_lite-learning_rate={rate}-0" for rate in (0.003, 0.007)]
    added = {f"{stage}@{name}" for stage in ("train", "evaluate") for name in runs}
    assert stage_names(copy) == before | added
    assert set(stages_run(run("dvc", "repro", cwd=copy))) == {*added, "tables", "report"}
    table = pd.read_csv(copy / "results/smoke/tracking.csv", dtype=str).fillna("")
    assert table["train.learning_rate"].tolist() == ["0.02", "0.003", "0.007", ""]
    rates = [load_model(copy / "out/smoke/runs" / name).record.train.learning_rate for name in runs]
    assert rates == [0.003, 0.007]
    assert audit(copy)["complete"]
    trace = audit(copy, "--trace=tracking:savipp_lite,0,0.007")
    assert trace["runs"][0]["weights"] == f"out/smoke/runs/{runs[1]}/weights.safetensors"


def test_sweeps_of_the_data_and_of_the_protocol_train_no_more_than_they_must(copy):
    sweeps = (
        "  size: {rows: [box_copy], prepare.size: [8x12]}\n"
        "  window: {rows: [savipp_lite], noise_cm: [0], evaluate.frames: [5], seeds: [0]}\n"
    )
    edit(copy / "params.yaml", "  baselines:", f"{sweeps}  baselines:")
    savipp_in(copy, "sync")
    ran = stages_run(run("dvc", "repro", "tables", cwd=copy))
    assert not [name for name in ran if name.startswith(("simulate", "train"))]
    table = pd.read_csv(copy / "results/smoke/tracking.csv")
    assert table[["model", "prepare.size", "evaluate.frames"]].values.tolist()[:3] == [
        ["savipp_lite", "16x24", 10],
        ["box_copy", "8x12", 10],
        ["savipp_lite", "16x24", 5],
    ]
    assert "Not comparable" in (copy / "results/smoke/tracking.md").read_text()


@pytest.mark.long
def test_experiments_run_in_a_copy_and_from_a_queue_and_show_few_columns(copy):
    run("dvc", "exp", "run", "--temp", "--name=temp", "-S", "evaluate.objects=1", cwd=copy)
    run("dvc", "exp", "run", "--queue", "--name=queued", "-S", "evaluate.objects=2", cwd=copy)
    run("dvc", "exp", "run", "--run-all", cwd=copy)
    shown = run("dvc", "exp", "show", "--csv", cwd=copy)
    lines = {line["Experiment"]: line for line in csv.DictReader(io.StringIO(shown))}
    assert [lines[name]["evaluate.objects"] for name in ("temp", "queued")] == ["1", "2"]
    assert len({lines[name]["smoke.com"] for name in ("", "temp", "queued")} - {""}) == 3
    assert len(lines["temp"]) < 50
    assert run("git", "status", "--porcelain", cwd=copy) == ""


def test_a_pipeline_that_was_written_by_hand_is_kept_beside_the_new_one(copy):
    (copy / "dvc.yaml").write_text("stages: {}")
    (copy / "model/savipp_model").unlink()
    savipp("init", copy)
    assert (copy / "dvc.yaml.orig").read_text() == "stages: {}"
    assert "up to date" in run("dvc", "status", cwd=copy)
