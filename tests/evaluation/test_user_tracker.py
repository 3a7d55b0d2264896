"""`savipp evaluate my_module:track`."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from savipp_core.errors import SavippError
from savipp_core.user_code import UserCode
from savipp_evaluation.scoring.user_tracker import UserTracker
from savipp_model.interface import Clip
from tests.commands import savipp

STAYS = """
import numpy as np
from savipp_core.boxes import paint

def track(frames, boxes):
    still = np.repeat(boxes[None], len(frames), axis=0)
    masks = paint(still, frames.shape[1:3])
    frames[:], boxes[:] = 0, 0
    return RESULT
"""


@pytest.fixture
def evaluate(streets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def evaluated(result, *flags, subject="mine:track", fails=False):
        sys.modules.pop("mine", None)
        (tmp_path / "mine.py").write_text(STAYS.replace("RESULT", result))
        return savipp("evaluate", subject, streets / "validation", *flags, fails=fails)

    return evaluated


def test_a_copy_of_a_baseline_gets_its_scores_and_a_row_beside_it(evaluate, tmp_path):
    evaluate("masks, still", "--out=runs/mine")
    evaluate("", "--out=runs/box_copy", subject="box_copy")
    mine, theirs = (
        json.loads(p.read_text()) for p in sorted(tmp_path.glob("runs/*/scores.json"))[::-1]
    )
    assert (mine["tracking"], mine["protocol"]) == (theirs["tracking"], theirs["protocol"])
    assert list(mine["code"]) == ["mine"]
    assert "| mine:track | 0 | 1 |" in savipp("tables", ".")


def test_masks_alone_have_their_extents_for_boxes(evaluate):
    assert "renamed: objects" in (
        said := evaluate("list(masks)", "--name=renamed", subject="mine.py:track")
    )
    assert "box_miou" in said


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("None", "returned None for the masks"),
        ("{'masks': masks}", "returned dict for the masks"),
        ("masks[:, None]", "masks of shape (10, 1, 16, 24)"),
        ("masks / 3", "not whole numbers"),
        ("masks * 255", "values from 0 to"),
        ("masks, still[0]", "boxes of shape"),
        ("masks, still * 24", "as pixels would"),
        ("masks, still * np.nan", "not finite"),
    ],
)
def test_a_wrong_result_is_told_what_was_expected(evaluate, tmp_path, result, message):
    said = evaluate(result, "--out=scores", fails=True)
    assert message in said
    assert "Masks are integers of shape (10, 16, 24)" in said
    assert not list(tmp_path.glob("scores/*"))


def test_the_users_own_failures_name_their_line(evaluate):
    assert "mine.py, line 9: ZeroDivisionError" in evaluate("1 / 0", fails=True)
    assert "has no function 'trak'" in evaluate("masks", subject="mine:trak", fails=True)
    assert "There is no module yours" in evaluate("masks", subject="yours:track", fails=True)


@pytest.mark.parametrize("installed", [False, True])
def test_the_identity_covers_what_the_module_imports_of_the_users_own(
    tmp_path, monkeypatch, installed
):
    (package := tmp_path / "site/lab").mkdir(parents=True)
    files = {
        "__init__": "",
        "track": "import numpy\nfrom . import flow",
        "flow": "A = 1",
        "idle": "",
    }
    for name, text in files.items():
        (package / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(package.parent) if installed else None
    function = UserCode.at("lab.track:track", tmp_path if installed else package.parent)
    first = function.digests()
    assert list(first) == ["lab", "lab.flow", "lab.track"]
    (package / "flow.py").write_text('"""Flow."""\nA = 1  # a comment')
    assert function.digests() == first
    (package / "flow.py").write_text("A = 2")
    assert function.digests() != first


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("boxes = boxes[:, [1, 0, 3, 2]]", "boxes as (xmin, ymin, xmax, ymax)"),
        ("boxes = np.c_[boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]", "(ymin, xmin, height, width)"),
        ("sys.exit()", "SystemExit"),
        ("sys.exit(3)", "SystemExit"),
    ],
)
def test_another_convention_of_boxes_or_an_exit_is_named(tmp_path, monkeypatch, body, message):
    monkeypatch.chdir(tmp_path)
    tracker = habit(tmp_path, "", body)
    with pytest.raises(SavippError, match=re.escape(message)):
        tracker.track_batch([HABIT_CLIP])


def test_a_change_of_directory_holds_for_their_code_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/weights").touch()
    (tracks,) = habit(tmp_path, "os.chdir('theirs')", "open('weights').close()").track_batch(
        [HABIT_CLIP]
    )
    assert Path.cwd() == tmp_path
    np.testing.assert_allclose(tracks.boxes[1], HABIT_CLIP.boxes)


HABIT_CLIP = Clip(np.zeros((2, 8, 8, 3), np.uint8), np.float32([[0.1, 0.2, 0.5, 0.9]]))


def habit(folder, on_import, body):
    name = f"habit_{len(sys.modules)}"
    (folder / f"{name}.py").write_text(
        f"import os, sys, numpy as np\n{on_import}\ndef track(frames, boxes):\n    {body}\n"
        "    return np.ones(frames.shape[:3], int), np.stack([boxes] * len(frames))"
    )
    return UserTracker(UserCode.at(f"{name}:track", folder))
