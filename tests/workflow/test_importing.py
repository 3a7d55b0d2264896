"""Scores that were made elsewhere, as rows of a study."""

import shutil

import pandas as pd
import pytest

from tests.commands import run, savipp
from tests.workflow.workspaces import audit, commit, edit, savipp_in, write_video

PARAMS = """
study: {name: s}
data: {source: frames, path: videos, validation: [b]}
prepare: {source_fps: 5}
rows: {peer: {name: A peer, model: {imported: true}}}
sweeps: {all: {rows: [box_copy, peer], protocol: [windows, videos]}}
"""
STILL = """
import numpy as np

def track(frames, boxes):
    return np.zeros(frames.shape[:3], int), boxes[None].repeat(len(frames), 0)
"""


def score(elsewhere, name, *flags, speed=1):
    """Prepares a copy of the data in a folder of its own, and scores a tracker there."""
    out = elsewhere / name
    write_video(out / "videos/b", speed)
    savipp("prepare", "frames", out / "videos", "--source-fps=5", "--out", out / "shards")
    command = "evaluate", "still:track", out / "shards", f"--out={out}", *flags
    savipp_in(elsewhere, "--provenance", out / "provenance.json", *command)
    return out


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere")
    (folder / "still.py").write_text(STILL)
    return folder


@pytest.fixture(scope="module")
def finished(elsewhere, tmp_path_factory):
    savipp("init", folder := tmp_path_factory.mktemp("importing"), "--study=smoke")
    write_video(folder / "videos/b")
    (folder / "params.yaml").write_text(PARAMS)
    savipp_in(folder, "sync")
    commit(folder)
    assert "`savipp import DIR peer s`" in run("dvc", "repro", cwd=folder, code=255)
    for protocol in ("windows", "videos"):
        savipp_in(folder, "import", score(elsewhere, protocol, f"--protocol={protocol}"), "peer")
    run("dvc", "repro", cwd=folder)
    commit(folder)
    return folder


@pytest.fixture
def clone(finished, tmp_path):
    run("git", "clone", "--quiet", finished, tmp_path / "clone")
    return tmp_path / "clone"


def test_every_table_marks_the_row_and_a_clone_knows_where_it_is_from(clone, elsewhere):
    """A tracker that keeps its boxes still must score as box copy does."""
    for name, metric in (
        ("tracking", "box_miou"),
        ("videos", "hota"),
        ("details/by_class", "box_miou"),
    ):
        table = pd.read_csv(clone / f"results/s/{name}.csv")
        assert table["model"].tolist() == ["box_copy", "A peer (imported)"]
        assert table[metric][0] == table[metric][1] > 0
        assert "scored elsewhere" in (clone / f"results/s/{name}.md").read_text()
    for flags in ([], ["--trace=tracking:A peer (imported),0:box_miou"]):
        said = savipp_in(clone, "audit", *flags)
        assert "evaluate still:track .../shards --out=.../windows --protocol=windows" in said
        assert "numpy" in said and "cores" in said and "can confirm them" in said
        assert "has changed since" not in said
        assert str(elsewhere) not in said


def test_other_data_another_protocol_and_a_missing_record_are_refused(clone, elsewhere):
    def refusal(folder, row="peer"):
        return savipp_in(clone, "import", folder, row, fails=True)

    assert "other data than box_copy-windows" in refusal(score(elsewhere, "faster", speed=2))
    assert "windows of 5 frames" in refusal(score(elsewhere, "short", "--frames=5"))
    assert "played backwards" in refusal(score(elsewhere, "back", "--protocol=backwards"))
    assert "no imported row" in refusal(elsewhere / "windows", "box_copy")
    (elsewhere / "back/provenance.json").unlink()
    assert "--provenance" in refusal(elsewhere / "back")
    assert run("git", "status", "--porcelain", cwd=clone) == ""


def test_scores_that_are_edited_or_put_there_by_hand_break_the_audit(clone, elsewhere):
    def problems():
        return " ".join(audit(clone, fails=True)["stages"][-1]["problems"])

    scores = clone / "results/s/imported/peer-windows/scores.json"
    edit(scores, '"windows":1', '"windows":2')
    assert "input altered: results/s/imported" in problems()
    assert "--replace" in savipp_in(clone, "import", elsewhere / "windows", "peer", fails=True)
    shutil.copy(score(elsewhere, "moved", speed=3) / "scores.json", scores)
    assert "do not fit the study" in problems()
    assert "do not fit the study" in savipp_in(clone, "tables", "results/s", fails=True)
