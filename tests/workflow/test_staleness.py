"""Whatever is edited, and whenever, a repeated command gives the tables of a clean run."""

import json
import os
import random
import shutil
import signal
import sys
import time

import pandas as pd
import psutil
import pytest

from savipp_core import storage
from savipp_core.contents import content_digest
from tests.commands import finish, run, savipp, start, wait_for
from tests.workflow.workspaces import (
    audit,
    commit,
    edit,
    savipp_in,
    stages_run,
    write_labels,
    write_video,
)

PARAMS = """
study: {name: s}
data: {source: frames, path: videos, validation: [b]}
prepare: {source_fps: 5}
evaluate: {frames: 5}
rows: {mine: {model: {tracker: "mine:track"}}}
sweeps: {all: {rows: [mine]}}
"""
TRACKER = """
import importlib, os, sys, time
import numpy as np
sys.path.insert(0, "third_party")

def track(frames, boxes):
    speed = importlib.import_module("helper").SPEED + int(open("weights.txt").read())
    if os.path.exists("out/wait"):
        print(os.getpid(), file=open("out/pid", "w"), flush=True)
    while os.path.exists("out/wait"):
        time.sleep(0.02)
    moves = np.arange(len(frames))[:, None, None] * [0, speed / 64, 0, speed / 64]
    return np.zeros(frames.shape[:3], int), boxes + moves
"""
EDITS = {
    "params": lambda root: edit(root / "params.yaml", "frames: 5", "frames: 4"),
    "size": lambda root: edit(root / "params.yaml", "fps: 5", "fps: 5, size: 24x32"),
    "code": lambda root: edit(root / "core/savipp_core/boxes.py", "def iou(", HALVED),
    "tracker": lambda root: edit(root / "mine.py", "speed / 64, 0", "speed / 32, 0"),
    "helper": lambda root: edit(root / "third_party/helper.py", "2", "0"),
    "weights": lambda root: edit(root / "weights.txt", "0", "1"),
    "labels": lambda root: write_labels(root / "store/b", 3),
}
HALVED = "def iou(*both):\n    return _iou(*both) / 2\n\n\ndef _iou("
COMMANDS = ("dvc", "repro"), ("savipp", "launch", "--on=local")


@pytest.fixture(scope="module")
def template(source, tmp_path_factory):
    """A checkout whose study scores a user's tracker on a video that is linked into its data."""
    root = shutil.copytree(source, tmp_path_factory.mktemp("staleness") / "clone")
    for unwanted in ("results", "studies"):
        shutil.rmtree(root / unwanted)
    (root / "dvc.lock").unlink()
    write_video(root / "store/b")
    for folder in ("videos", "third_party", "out"):
        (root / folder).mkdir()
    (root / "videos/b").symlink_to("../store/b")
    files = {"params.yaml": PARAMS, "mine.py": TRACKER, "weights.txt": "0"}
    for name, text in (files | {"third_party/helper.py": "SPEED = 2"}).items():
        (root / name).write_text(text)
    savipp_in(root, "sync")
    commit(root)
    return root


@pytest.fixture(scope="module")
def finished(template):
    root = copy(template, template.with_name("finished"))
    run("savipp", "launch", "--on=local", cwd=root)
    return root


def copy(root, target):
    return shutil.copytree(root, target, symlinks=True)


def table(root):
    return (root / "results/s/tracking.csv").read_text()


def clean_table(root):
    """Works the table out by hand, in an empty folder, with the checkout's own code."""
    roots = [".", "core", "pipelines", "model", "evaluation", "workflow"]
    for command in (
        "prepare frames videos --out clean/data",
        "evaluate mine clean/data --out clean/s/runs/mine",
        "tables clean/s",
    ):
        arguments = *command.split(), "--params=params.yaml"
        run(sys.executable, "-m", "savipp", *arguments, cwd=root, PYTHONPATH=":".join(roots))
    return (root / "clean/s/tracking.csv").read_text()


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 30))]
)
def test_after_edits_at_random_moments_a_repeated_command_gives_a_clean_runs_table(
    template, tmp_path, seed
):
    draw, root, command = (
        random.Random(seed),
        copy(template, tmp_path / "clone"),
        COMMANDS[seed % 2],
    )
    process, identities = start(*command, cwd=root), root / "out/s/plan"
    # Moments are counted from files that stages write, so that they suit a machine of any speed.
    events = [root, identities, root / "out/s/shards", root / "results/s/data/check.json"]
    events += [root / "out/s/runs/mine", root / "results/s/runs/mine/scores.json"]
    for event, name in zip(
        sorted(draw.sample(range(len(events)), 3)), draw.sample(list(EDITS), 3), strict=True
    ):
        while process.poll() is None and not events[event].exists():
            time.sleep(0.005)
        time.sleep(draw.uniform(0, 1))
        EDITS[name](root)
        if draw.random() < 0.5:
            savipp_in(root, "sync")
    process.communicate()
    run(*command, cwd=root)
    assert table(root) == clean_table(root)
    assert audit(root)["complete"]


@pytest.mark.parametrize("name", EDITS)
def test_the_audit_sees_each_edit_and_so_does_dvc(finished, tmp_path, name):
    root = copy(finished, tmp_path / "clone")
    identity = root / "out/s/plan/tables.json"
    before = identity.read_text()
    savipp_in(root, "sync")
    assert identity.read_text() == before
    EDITS[name](root)
    assert not audit(root, fails=True)["passed"]
    savipp_in(root, "sync")
    assert identity.read_text() != before


def test_the_record_names_what_was_read_and_nothing_of_this_machine(finished):
    """The boxes run 1 pixel a frame ahead of a square of 20: IoU 19/21, 18/22, 17/23 and 16/24."""
    text = (finished / "results/s/runs/mine/evaluate.provenance.json").read_text()
    assert set(json.loads(text)["read"]) == {"third_party/helper.py", "weights.txt"}
    assert str(finished) not in text + (finished / "dvc.lock").read_text()
    expected = 25 * (19 / 21 + 18 / 22 + 17 / 23 + 16 / 24)
    assert pd.read_csv(finished / "results/s/tracking.csv")["box_miou"][0] == round(expected, 2)


def test_what_dvc_commit_or_an_altered_output_claims_is_run_again(finished, tmp_path):
    root = copy(finished, tmp_path / "clone")
    objects = root / "out/s/runs/mine/objects.csv"
    true = objects.read_text()
    objects.write_text(true.replace("78.", "99."))
    assert objects.read_text() != true
    run("savipp", "launch", cwd=root)
    assert objects.read_text() == true
    commit(root)
    edit(root / "third_party/helper.py", "2", "1")
    savipp_in(root, "sync")
    run("dvc", "commit", "--force", cwd=root)
    assert stages_run(run("dvc", "repro", cwd=root)) == ["baseline@mine", "tables"]
    why = savipp_in(root, "tables", "results/s", "--compare=HEAD").partition("Cells")[0]
    assert why == "Why:\n  code: the content of third_party/helper.py (mine)\n"


def test_a_stage_ends_with_its_job(finished, tmp_path):
    root = copy(finished, tmp_path / "clone")
    EDITS["weights"](root)
    (root / "out/wait").touch()
    launcher = start("savipp", "launch", cwd=root)
    wait_for(lambda: (root / "out/pid").exists() and (root / "out/pid").read_text(), launcher)
    stage = psutil.Process(int((root / "out/pid").read_text()))
    os.kill(stage.parent().ppid(), signal.SIGKILL)
    assert "baseline@mine failed" in finish(launcher, 1)
    stage.wait(timeout=60)


def test_sync_keeps_a_users_own_stages_and_plots(tmp_path):
    savipp("init", tmp_path, "--study=smoke")
    flags = "--name=figure", "--deps=results/smoke/tracking.csv", "--outs=figure.png"
    run("dvc", "stage", "add", *flags, "python figure.py", cwd=tmp_path)
    plots = "- figure.png\n- my_loss: {y: {results/mine.csv: loss}}\n"
    edit(tmp_path / "dvc.yaml", "\nplots:\n", f"\nmetrics: [mine.json]\nplots:\n{plots}")
    edit(tmp_path / "params.yaml", "sweeps:\n", "sweeps:\n  more: {rows: [kmeans_depth]}\n")
    assert "Wrote" in savipp_in(tmp_path, "sync")
    text = (tmp_path / "dvc.yaml").read_text()
    counts = map(text.count, ("python figure.py", "- figure.png", "mine.json", "smoke_noise"))
    assert (*counts, "kmeans_depth" in text, "my_loss" in text) == (1, 2, 1, 1, True, True)
    assert "Up to date" in savipp_in(tmp_path, "sync", "--check")


def test_a_folders_digest_is_of_its_content_however_that_is_linked(tmp_path):
    write_video(tmp_path / "plain/a")
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/a").symlink_to(tmp_path / "plain/a")
    (tmp_path / "linked/loop").symlink_to(".")
    (tmp_path / "linked/.DS_Store").write_text("litter")
    first = content_digest(str(tmp_path / "plain"))
    assert content_digest(str(tmp_path / "linked")) == first
    labels = tmp_path / "plain/a/gt.txt"
    times = labels.stat().st_atime_ns, labels.stat().st_mtime_ns
    edit(labels, "11", "12")
    os.utime(labels, ns=times)
    assert content_digest(str(tmp_path / "linked")) not in (first, None)
    assert content_digest(str(tmp_path / "missing")) is None


def test_a_prefix_in_a_bucket_has_the_digest_of_its_copy_on_a_disk(bucket, streets):
    storage.write_bytes(f"{bucket}/raw/.DS_Store", b"litter")
    first = content_digest(f"{bucket}/raw")
    assert first == content_digest(str(streets / "raw/training"))
    storage.write_bytes(f"{bucket}/raw2/other", b"beside it")
    assert content_digest(f"{bucket}/raw") == first
    storage.write_bytes(storage.files_in(f"{bucket}/raw")[-1], b"altered")
    assert content_digest(f"{bucket}/raw") not in (first, None)
