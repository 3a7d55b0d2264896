import importlib
import shutil
import sys
import threading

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
REGIONS = "model/nn/region_slots"
SCORING = {"evaluate", "report"}
LEARNING = {"train", *SCORING}


@pytest.fixture(scope="module")
def stages():
    return Plan(Workspace(ROOT), "smoke").stages


@pytest.mark.parametrize(
    ("module", "old", "new", "groups"),
    [
        (f"{REGIONS}/model", "class RegionSlots(", "# A comment.\n\n\nclass RegionSlots(", set()),
        (f"{REGIONS}/model", "A slot remembers its own masks", "Reworded", set()),
        (f"{REGIONS}/losses", "(axis=(1, 2))", "(\n        axis=((1, 2)),\n    )", set()),
        (f"{REGIONS}/losses", "def _total", "def unused():\n    pass\n\n\ndef _total", set()),
        ("model/nn/forecaster/layered", "jnp.", "jax.numpy.", set()),
        ("model/nn/forecaster/config", "width: int = 24", "width: int = 25", set()),
        ("model/nn/savi/model", "jnp.", "jax.numpy.", set()),
        ("model/nn/dinov2/model", "jnp.", "jax.numpy.", set()),
        ("model/nn/presets", '    "crw":', '    "new": Preset(SaviConfig()),\n    "crw":', set()),
        ("model/regions/episodes", "_REACH = 7", "_REACH = 8", {"train"}),
        ("model/regions/tracker", "_PATIENCE = 10", "_PATIENCE = 9", SCORING),
        ("model/nn/small_cnn/model", "4 * images", "3 * images", LEARNING),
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
        ("model/nn/convolution", "_PIXELS_A_BAND = 2500", "_PIXELS_A_BAND = 99", LEARNING),
        ("model/training/loop", "start + 1", "start + 2", {"train"}),
        ("evaluation/scoring/baselines", "0.1, 24", "0.2, 24", {"baseline"}),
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
    reading = {"params", "settings", "presets", "code_identity", "job", "pipeline"}
    only_talk = {"progress", "errors", "summary", "allocator", "keep_compiled_programs"}
    for command, arguments in commands.items():
        called = set()

        def note(frame, event, _, called=called):
            if event == "call" and (module := frame.f_globals.get("__name__") or "").startswith(
                OURS
            ):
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
