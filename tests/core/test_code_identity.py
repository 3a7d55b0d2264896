import ast
import re
import shutil
from collections import Counter

import pytest

from savipp_core.code_identity import PACKAGES, Sources
from savipp_core.hashing import package_folder
from savipp_workflow.plan.study import Plan
from savipp_workflow.workspace import Workspace
from tests.shared_data import ROOT

OURS = tuple(PACKAGES)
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
        ("model/families/region/tracking/slot", "else 0.5", "else 0.6", SCORING),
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
        (
            "savipp/cli/models",
            'Default 10.")] = None',
            'Default 10.")] = 5',
            {"evaluate", "baseline"},
        ),
        ("savipp/cli/models", "Training steps.", "How many steps.", set()),
        ("savipp/cli/models", '"savipp_lite")', '"savipp")', {"train"}),
        ("savipp/cli/data", "fps=fps", "fps=1", {"prepare"}),
        ("workflow/results", "round(v, 2)", "round(v, 1)", {"tables", "report"}),
        (
            "evaluation/tables/__init__",
            '."""',
            '."""\nimport numpy\nnumpy.pi = 3',
            {"tables", "report"},
        ),
        ("evaluation/report/page.css", "{", "{ ", {"report"}),
        ("pipelines/prepare/sources/waymo/lidar", "np.", "np.ma.", {"prepare"}),
    ],
)
def test_an_edit_changes_the_stages_that_use_it_and_no_other(
    stages, tmp_path, module, old, new, groups
):
    root, _, name = module.partition("/")
    folders = {package: package_folder(package) for package in PACKAGES}
    package = root if root == "savipp" else f"savipp_{root}"
    edited = shutil.copytree(folders[package], tmp_path / package)
    path = edited / (name if "." in name else f"{name}.py")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    before, after = Sources(), Sources(folders | {package: edited})
    assert {s.group for s in stages if before.digests(s.code) != after.digests(s.code)} == groups


def reworded(folder, is_message):
    """A copy of our packages in which each chosen string says something else."""
    folders = {p: shutil.copytree(package_folder(p), folder / p) for p in PACKAGES}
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


def test_what_is_remembered_is_what_parsing_gives(stages, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def digests(**options):
        return Sources(**options).digests(stages[-1].code)

    parsed = digests(remember=False)
    assert digests() == parsed
    (memo,) = tmp_path.glob("savipp/identities/*")
    memo.write_text("{")
    assert digests() == parsed
    monkeypatch.delattr(Sources, "reach")
    assert digests() == parsed


def test_no_two_classes_share_a_name():
    packages = PACKAGES
    files = [path for package in packages for path in package_folder(package).rglob("*.py")]
    names = Counter(
        n for path in files for n in re.findall(r"^class (\w+)", path.read_text(), re.M)
    )
    assert len(names) > 200
    assert [name for name, count in names.items() if count > 1] == []
