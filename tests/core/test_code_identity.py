import ast
import importlib
import re
import shutil
import sys
import threading
from collections import Counter
from pathlib import Path
from traceback import walk_stack

import jax
import pytest

from savipp_core.code_identity import SOURCE_ROOTS, Sources
from savipp_core.hashing import package_folder
from savipp_workflow.plan.code import ENTRIES
from savipp_workflow.plan.study import Plan
from savipp_workflow.workspace import Workspace
from tests.commands import savipp
from tests.shared_data import ROOT

OURS = tuple(SOURCE_ROOTS)
REGIONS = "model/families/region/network"
SCORING = {"evaluate", "report"}
LEARNING = {"train", *SCORING}


@pytest.fixture(scope="module")
def stages():
    return Plan(Workspace(ROOT), "smoke").stages


@pytest.mark.parametrize(
    ("module", "old", "new", "groups"),
    [
        (
            f"{REGIONS}/model",
            "class RegionNetwork(",
            "# A comment.\n\n\nclass RegionNetwork(",
            set(),
        ),
        (f"{REGIONS}/model", "A slot remembers its own masks", "Reworded", set()),
        (f"{REGIONS}/losses", "(axis=(1, 2))", "(\n        axis=((1, 2)),\n    )", set()),
        (f"{REGIONS}/losses", "def _total", "def unused():\n    pass\n\n\ndef _total", set()),
        ("model/families/forecaster/layered", "jnp.", "jax.numpy.", set()),
        ("model/families/forecaster/config", "width: int = 16", "width: int = 25", set()),
        ("model/families/savi/model", "jnp.", "jax.numpy.", set()),
        (f"{REGIONS}/dinov2/model", "jnp.", "jax.numpy.", set()),
        ("model/families/registry", "savi.PRESETS | ", "{} | savi.PRESETS | ", set()),
        ("model/training/logs", "validation/masks", "masks", set()),
        ("core/bucket_lock", "HEARTBEAT_S = 5", "HEARTBEAT_S = 6", set()),
        ("core/dataset", "is missing", "is not there", set()),
        ("model/families/region/training/episodes", "normal(-0.1,", "normal(-0.2,", {"train"}),
        ("model/families/region/tracking/slot", "presence > 0.5", "presence > 0.6", SCORING),
        (f"{REGIONS}/small_cnn/model", "4 * images", "3 * images", LEARNING),
        ("core/video_files", "0.35", "0.25", set()),
        ("core/shard", "zstd:1", "zstd:2", {"prepare"}),
        (
            "core/shard",
            "reader.seek(position",
            "reader.seek(-position",
            {"verify", "baseline", *LEARNING},
        ),
        ("pipelines/prepare/sources/kitti/calibration", "0.15", "0.2", set()),
        (f"{REGIONS}/losses", "** 2", "** 4", LEARNING),
        (f"{REGIONS}/losses", "import jax.numpy as jnp", "import numpy as jnp", LEARNING),
        (f"{REGIONS}/maps", "changes * is_most", "changes * 2 * is_most", LEARNING),
        ("model/layers/convolution", "_PIXELS_A_BAND = 2500", "_PIXELS_A_BAND = 99", LEARNING),
        ("model/training/loop", "start + 1", "start + 2", {"train"}),
        ("evaluation/scoring/baselines", "0.1, 24", "0.2, 24", {"baseline", "report"}),
        ("evaluation/report/page.css", "{", "{ ", {"report"}),
        ("pipelines/prepare/sources/waymo/lidar", "np.", "np.ma.", {"prepare"}),
    ],
)
def test_an_edit_changes_the_stages_that_use_it_and_no_other(
    stages, tmp_path, module, old, new, groups
):
    root, _, name = module.partition("/")
    folders = {package: package_folder(package) for package in SOURCE_ROOTS}
    edited = shutil.copytree(folders[f"savipp_{root}"], tmp_path / "edited")
    path = edited / (name if "." in name else f"{name}.py")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    before, after = Sources(), Sources(folders | {f"savipp_{root}": edited})
    assert {s.group for s in stages if before.digests(s.code) != after.digests(s.code)} == groups


def reworded(folder, is_message):
    """A copy of our packages in which each chosen string says something else."""
    folders = {p: shutil.copytree(package_folder(p), folder / p) for p in SOURCE_ROOTS}
    count = 0
    for path in (path for each in folders.values() for path in each.rglob("*.py")):
        tree = ast.parse(path.read_text())
        for node in ast.walk(tree):
            for text in is_message(node):
                text.value, count = f"{text.value} Sorry.", count + 1
        path.write_text(ast.unparse(tree))
    assert count > 300
    return Sources(folders)


def strings_in(node):
    return [n for n in ast.walk(node) if isinstance(getattr(n, "value", None), str)]


def test_rewording_every_error_message_makes_no_stage_stale(tmp_path):
    def in_errors(node):
        is_shown = isinstance(node, ast.Call) and ast.unparse(node.func) in ("SavippError", "say")
        return strings_in(node) if is_shown or isinstance(node, ast.Raise) else []

    before, after = Sources(), reworded(tmp_path, in_errors)
    for study in ("waymo", "kitti", "simulated", "forecast"):
        codes = {stage.code: stage.name for stage in Plan(Workspace(ROOT), study).stages}
        assert [name for c, name in codes.items() if before.digests(c) != after.digests(c)] == []


def test_no_sentence_at_all_is_in_a_trainings_identity(tmp_path):
    """A message that is built outside its `raise` must be in a function that returns a Message."""

    def prose(node):
        is_prose = re.compile(r"\b(is|has|the|was|not|no|of) ").search
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        return (
            [node] if is_text and is_prose(node.value) and "nearest point" not in node.value else []
        )

    before, after = Sources(), reworded(tmp_path, prose)
    for study in ("waymo", "movi", "forecast"):
        for code in {s.code for s in Plan(Workspace(ROOT), study).stages if s.command == "train"}:
            assert before.digests(code) == after.digests(code)


def test_no_two_classes_share_a_name():
    packages = (*SOURCE_ROOTS, "savipp", "savipp_workflow")
    files = [path for package in packages for path in package_folder(package).rglob("*.py")]
    names = Counter(
        n for path in files for n in re.findall(r"^class (\w+)", path.read_text(), re.M)
    )
    assert len(names) > 200
    assert [name for name, count in names.items() if count > 1] == []


def test_every_function_that_a_stage_really_calls_is_in_its_identity(stages, streets, tmp_path):
    """The identity is read from the source, and here the interpreter says what ran."""
    for entry in ENTRIES.values():  # importing runs what every model and source defines
        importlib.import_module(entry.rpartition(".")[0])
    data, model = streets / "validation", tmp_path / "runs/model"
    commands = {
        "simulate": ["--out", tmp_path, "--training-scenes=1", "--validation-scenes=0", "--masks"],
        "prepare": ["waymo", tmp_path / "training", "--out", tmp_path / "data", "--size=16x24"],
        "train": [tmp_path / "data", "--out", model, "--steps=2", "--noise-cm=1"],
        "evaluate": [model, data, "--out", model],
    }
    # What reads the flags and settings counts through the values that it gives.
    reading = {"params", "settings", "presets", "user_code", "pipeline"}
    only_talk = {"progress", "errors", "summary", "allocator", "keep_compiled_programs", "cache"}
    only_talk |= {"outputs", "bucket_lock", "validation", "backend"}
    for command, arguments in commands.items():
        called = set()

        def note(frame, event, _, called=called):
            if event == "call" and (module := frame.f_globals.get("__name__") or "").startswith(
                OURS
            ):
                callers = {Path(each.f_code.co_filename).stem for each, _ in walk_stack(frame)}
                if callers.isdisjoint({"job", "logs", "resuming", "code_identity"}):
                    called.add((module, frame.f_code.co_qualname.split(".")[0]))

        jax.clear_caches()  # or a model that another test has traced would not run
        threading.setprofile(note)
        sys.setprofile(note)
        try:
            savipp(command, *arguments)
        finally:
            sys.setprofile(None)
            threading.setprofile(None)
        used = Sources().reach(next(stage.code for stage in stages if stage.group == command))
        missed = {
            (module, name)
            for module, name in called
            if name not in used.get(module, ())
            and not name.startswith(("<", "__"))
            and (reading | only_talk).isdisjoint([module.rpartition(".")[2], name])
        }
        assert len(called) > 20
        assert missed == set(), command
