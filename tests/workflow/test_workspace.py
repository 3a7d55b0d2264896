"""Workspaces that `savipp init` makes, under real DVC."""

import csv
import io
import json
import os
import shutil

import pandas as pd
import pytest
from dvc.repo import Repo

from savipp import load_model
from tests.commands import run, savipp
from tests.shared_data import TINY_DINO_FOLDER, TINY_DINO_MODEL, TINY_DINO_RECIPE, need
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


def test_a_short_kitti_study_runs_from_real_files_and_pushes_no_frame(tmp_path, monkeypatch):
    monkeypatch.setenv("SAVIPP_PRETRAINED", str(TINY_DINO_FOLDER))
    data, folder = tmp_path / "Anna's $(touch MARK) data", tmp_path / "workspace"
    shutil.copytree(need("kitti_drives"), data, copy_function=os.symlink)
    savipp("init", folder, "--study=kitti")
    for old, new in (
        ("data/kitti ", f'"{data}" '),
        ('"0000=0:153", "0003=0:143"', '"0003=0:21"'),
        ('"0001=0:99", "0002=0:91", "0010=0:21", "0017=0:145"', '"0001=0:19", 0010'),
        ("192x640", "48x160"),
        ("model: {preset: savipp_dino}", f"model: {json.dumps(TINY_DINO_MODEL)}"),
        ("evaluate:", f"train: {json.dumps(TINY_DINO_RECIPE)}\nevaluate:"),
        ("[savipp_dino, dino_no_lidar]", "[savipp_dino]"),
        ("[0, 1, 2]", "[0]"),
        ("[dino_untrained, dino_no_pretraining, savipp_lite, savipp_mini]", "[savipp_dino]"),
        ("[0, 10, 20, 40]", "[0]"),
        ("[savipp_dino, box_copy, box_flow]", "[savipp_dino]"),
        (", sam2]", "]"),
        ("[dino_no_rules]", "[savipp_dino]"),
        ("[0, 1, 2]", "[0]"),
        *[("[videos, backwards]", "[backwards]"), ("[375x1242]", "[96x320]")] * 2,
    ):
        edit(folder / "params.yaml", old, new)
    savipp_in(folder, "sync")
    commit(folder)
    run("dvc", "repro", cwd=folder)
    table = pd.read_csv(folder / "results/kitti/tracking.csv", index_col="model")
    assert table["mask_iou"].notna().all()
    assert table["box_miou"].idxmin() == "box_copy"
    whole = pd.read_csv(folder / "results/kitti/videos.csv").iloc[0]
    assert whole[["protocol", "evaluate.size", "class"]].tolist() == [
        "backwards",
        "96x320",
        "vehicle",
    ]
    cell = "videos:savipp_dino,0,backwards,96x320,vehicle:hota"
    assert "size=96x320" in audit(folder, "--trace", cell)["runs"][0]["scored_on"]
    provenance = folder / "results/kitti/runs/savipp_dino-0-0/train.provenance.json"
    assert TINY_DINO_MODEL["encoder"]["sha256"] in provenance.read_text()
    assert audit(folder, "kitti")["complete"]
    assert not (folder / "MARK").exists()

    commit(folder)
    pictures = [
        name for name in run("git", "ls-files", cwd=folder).split() if "/details/" not in name
    ]
    assert not [name for name in pictures if name.endswith((".png", ".gif", ".html", "tensors"))]
    run("dvc", "remote", "add", "--default", "shared", tmp_path / "remote", cwd=folder)
    run("dvc", "push", cwd=folder)
    pushed = {path.read_bytes() for path in (tmp_path / "remote").rglob("*") if path.is_file()}
    with_frames = [
        *folder.glob("out/kitti/shards/*/shards/*"),
        folder / "results/kitti/report.html",
    ]
    assert pushed.isdisjoint(path.read_bytes() for path in with_frames)
    assert (folder / "results/kitti/runs/box_copy/scores.json").read_bytes() in pushed


def test_a_pipeline_that_was_written_by_hand_is_kept_beside_the_new_one(copy):
    (copy / "dvc.yaml").write_text("stages: {}")
    (copy / "model/savipp_model").unlink()
    savipp("init", copy)
    assert (copy / "dvc.yaml.orig").read_text() == "stages: {}"
    assert "up to date" in run("dvc", "status", cwd=copy)
