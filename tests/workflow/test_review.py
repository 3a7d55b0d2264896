"""A study on KITTI, and its review by a stranger whose copy of the data lies elsewhere."""

import json
import os
import re
import shlex
import shutil

import pandas as pd
import pytest

from savipp import open_dataset
from savipp_core import storage
from tests.commands import run, savipp, snapshot
from tests.shared_data import TINY_DINO_FOLDER, TINY_DINO_MODEL, TINY_DINO_RECIPE, need
from tests.workflow.workspaces import audit, blocks, commit, edit, savipp_in, stages_run

RERUN = "--rerun=prepare@validation"


def copy_of_the_data(folder):
    return shutil.copytree(need("kitti_drives"), folder, copy_function=os.symlink)


def import_scores_made_by_hand(folder, elsewhere):
    flags = "--sequence=0001=0:19", "--sequence=0010", "--size=48x160", f"--out={elsewhere}/shards"
    savipp("prepare", "kitti", need("kitti_drives"), *flags)
    command = "evaluate", "box_flow", elsewhere / "shards", "--objects=10", "--out", elsewhere
    savipp("--provenance", elsewhere / "provenance.json", *command)
    savipp_in(folder, "import", elsewhere, "sam2")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The authors' workspace. They moved their data after the run, and have pushed."""
    root = tmp_path_factory.mktemp("review")
    data, folder = copy_of_the_data(root / "Anna's $(touch MARK) data"), root / "workspace"
    savipp("init", folder, "--study=kitti")
    for old, new in (
        ("data/kitti ", f'"{data}" '),
        ('"0000=0:153", "0003=0:143"', '"0003=0:21"'),
        ('"0001=0:99", "0002=0:91", "0010=0:21", "0017=0:145"', '"0001=0:19", 0010'),
        ("192x640", "48x160"),
        ("[savipp_mini-0-0, savipp_lite-0-0, box_flow]", "[box_flow]"),
        ("model: {preset: savipp_dino}", f"model: {json.dumps(TINY_DINO_MODEL)}"),
        ("evaluate:", f"train: {json.dumps(TINY_DINO_RECIPE)}\nevaluate:"),
        ("[savipp_dino, dino_no_lidar]", "[savipp_dino]"),
        ("[0, 1, 2]", "[0]"),
        ("[dino_untrained, dino_no_pretraining, savipp_lite, savipp_mini]", "[savipp_dino]"),
        ("[0, 10, 20, 40]", "[0]"),
        ("[savipp_dino, box_copy, box_flow]", "[savipp_dino]"),
        ("[dino_no_rules]", "[savipp_dino]"),
        ("[0, 1, 2]", "[0]"),
        *[("[videos, backwards]", "[backwards]"), ("[375x1242]", "[96x320]")] * 2,
    ):
        edit(folder / "params.yaml", old, new)
    savipp_in(folder, "sync")
    commit(folder)
    run("dvc", "repro", "baseline@box_copy", cwd=folder)
    import_scores_made_by_hand(folder, root / "elsewhere")
    run("dvc", "repro", cwd=folder, SAVIPP_PRETRAINED=str(TINY_DINO_FOLDER))
    (folder / "data").mkdir()
    data.rename(folder / "data/kitti")
    edit(folder / "params.yaml", f'"{data}" ', "data/kitti ")
    assert stages_run(run("dvc", "repro", cwd=folder)) == []
    run("dvc", "remote", "add", "--default", "shared", root / "remote", cwd=folder)
    commit(folder)
    run("dvc", "push", cwd=folder)
    return folder


@pytest.fixture
def clone(folder, tmp_path):
    run("git", "clone", "--quiet", folder, tmp_path / "clone")
    return tmp_path / "clone"


def test_the_study_runs_from_real_files(folder):
    table = pd.read_csv(folder / "results/kitti/tracking.csv", index_col="model")
    assert table["mask_iou"].notna().all()
    assert table["box_miou"].idxmin() == "box_copy"
    assert table.loc["SAM 2.1 tiny (imported)"].equals(table.loc["box_flow"])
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


def test_no_frame_is_committed_or_pushed_and_no_record_names_a_folder_of_theirs(folder):
    records = [*folder.glob("out/kitti/shards*/**/*.json"), *folder.glob("results/**/*.json")]
    for path in (*records, *folder.glob("dvc.*")):
        assert str(folder.parent) not in path.read_text()
    pictures = [
        name for name in run("git", "ls-files", cwd=folder).split() if "/details/" not in name
    ]
    assert not [name for name in pictures if name.endswith((".png", ".gif", ".html", "tensors"))]
    pushed = {path.read_bytes() for path in folder.with_name("remote").rglob("*") if path.is_file()}
    with_frames = [
        *folder.glob("out/kitti/shards/*/shards/*"),
        folder / "results/kitti/report.html",
    ]
    assert pushed.isdisjoint(path.read_bytes() for path in with_frames)
    assert (folder / "results/kitti/runs/box_copy/scores.json").read_bytes() in pushed


def test_the_documented_route_passes_and_one_changed_byte_fails_it(clone, folder, tmp_path):
    data = copy_of_the_data(tmp_path / "the reviewer's")
    (route,) = blocks("audit", "bash")
    route = route.replace("studies/kitti/", "").replace("/mnt/kitti", shlex.quote(str(data)))
    said = run("bash", "-ec", route, cwd=clone)
    alone, with_both = said.split("Passed, but for what was not checked")[:2]
    assert "The data is not at data/kitti" in alone and "`dvc pull --allow-missing dvc" in alone
    assert "Not checked: data.path" not in with_both and "`dvc" not in with_both
    assert "`savipp audit kitti --rerun prepare@validation` makes this again" in with_both
    assert said.endswith("prepare@validation reproduces\n")
    assert run("git", "status", "--porcelain", cwd=clone) == ""

    # No shard depends on the last digit of a calibration file, which places the IMU.
    inputs = open_dataset(folder / "out/kitti/shards/validation")[0].entry.inputs
    (name,) = (file.path for file in inputs if "/calib/" in file.path)
    text = (file := data / name.removeprefix("data.path/")).read_text()
    file.unlink()
    file.write_text(re.sub(r"(\d)(\s*)\Z", lambda m: f"{int(m[1]) ^ 1}{m[2]}", text))
    problems = {each["stage"]: each["problems"] for each in audit(clone, fails=True)["stages"]}
    assert problems["prepare@validation"][0] == "input altered: data.path"
    different = audit(clone, RERUN, fails=True)["different"]
    assert different == ["the source files of out/kitti/shards/validation"]


def test_with_the_data_and_no_remote_a_baseline_is_run_again_on_other_hardware(clone, tmp_path):
    (clone / ".dvc/config").write_text("")
    assert "The data is not at data/kitti" in savipp_in(clone, "audit", RERUN, fails=True)
    copy_of_the_data(tmp_path / "kitti")
    edit(clone / "params.yaml", "data/kitti ", "../kitti ")
    said = savipp_in(clone, "audit")
    assert "No DVC remote is set" in said and "dvc pull" not in said
    needs_weights = savipp_in(clone, "audit", "--rerun=evaluate@savipp_dino-0-0", fails=True)
    assert "No DVC remote is set" in needs_weights
    records = clone / "results/kitti/records.json"
    records.write_text(records.read_text().replace('"cpu":"', '"cpu":"another '))
    result = audit(clone, "--rerun=baseline@box_copy")
    assert (result["stage"], result["same_hardware"]) == ("baseline@box_copy", False)
    assert "results/kitti/runs/box_copy/scores.json" in result["identical"]


def test_data_in_a_bucket_that_refuses_the_reviewer_is_not_checked(clone, monkeypatch):
    def refusing(path, allowed=storage.file_system):
        if storage.is_remote(path):
            raise OSError(f"Forbidden: {path}")
        return allowed(path)

    edit(clone / "params.yaml", "data/kitti ", "gs://theirs/kitti ")
    monkeypatch.setattr(storage, "file_system", refusing)
    assert audit(clone)["not_checked"][0]["files"] == ["data.path"]
    assert "Forbidden" in savipp_in(clone, "sync", fails=True)


def test_a_record_of_other_shards_is_caught_with_no_shard_here(clone, folder):
    digest = open_dataset(folder / "out/kitti/shards/validation").manifest.digest
    edit(clone / "results/kitti/records.json", f'"shards":"{digest}', '"shards":"other')
    assert "its scores are for other shards" in savipp_in(clone, "audit", fails=True)


def test_a_studys_dataset_has_the_same_bytes_wherever_its_data_lies(streets, tmp_path):
    made, params = [], tmp_path / "params.yaml"
    for place in ("here", "far/away"):
        shutil.copytree(streets / "raw/validation", tmp_path / place / "validation")
        (tmp_path / place / "validation/junk.tfrecord").write_text("junk")
        params.write_text(f"data: {{path: {tmp_path / place}}}\nprepare: {{size: 16x24}}")
        flags = "--under-data-path", "--skip-bad", "--params", params
        savipp("prepare", "waymo", "validation", *flags, "--out", out := tmp_path / f"{place}-out")
        made.append(snapshot(out))
    assert made[0] == made[1]
    assert b"data.path/validation/junk.tfrecord" in made[0]["manifest.json"]
    assert "Pass its params file" in savipp("verify", out, fails=True)
    assert "1 frames agree" in savipp(
        "verify", out, "--params", params, "--segments=1", "--frames=1"
    )
