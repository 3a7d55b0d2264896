"""savipp installed outside the checkout, and used as the docs say."""

import os
import re
import sys

import pandas as pd
import pytest

from tests.commands import run
from tests.shared_data import ROOT, need
from tests.workflow.workspaces import blocks

TOOLKIT = "waymo-open-dataset-tf-2-12-0==1.6.7"


def install(folder, requirement):
    """Returns a PATH that has that environment, and not ours."""
    run("uv", "venv", "--python", sys.executable, folder)
    pip = "uv", "pip", "install", "--python", folder / "bin/python"
    run(*pip, "--constraint", ROOT / "requirements.txt", requirement)
    if "[workflow]" in requirement:
        run(*pip, "--no-deps", TOOLKIT)
    return f"{folder / 'bin'}{os.pathsep}{os.defpath}"


def without_pip(script):
    return re.sub(r"pip install.*\n", "", script)


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    run("uv", "build", "--wheel", "--out-dir", folder := tmp_path_factory.mktemp("wheel"), source)
    return next(folder.glob("*.whl")).as_uri()


@pytest.mark.parametrize("kind", [pytest.param("wheel", marks=pytest.mark.long), "git"])
def test_init(source, wheel, tmp_path, kind):
    """The study is run in full from the wheel, and as far as shards from git."""
    package = wheel if kind == "wheel" else f"git+file://{source}"
    path, workspace = (
        install(tmp_path / "venv", f"savipp[workflow] @ {package}"),
        tmp_path / "my-study",
    )
    (script,) = (without_pip(block) for block in blocks("studies", "sh") if "savipp init" in block)
    if kind == "git":
        script = script.replace("dvc repro", "dvc repro prepare@training")
    run("bash", "-ec", script, cwd=tmp_path, PATH=path)
    assert (workspace / "model/savipp_model").resolve().is_relative_to(tmp_path / "venv")
    assert (workspace / "out/smoke/shards/training/manifest.json").is_file()
    if kind == "wheel":
        assert "Passed" in run("savipp", "audit", "smoke", cwd=workspace, PATH=path)


def test_the_tutorial(wheel, tmp_path):
    """As it is written, but for the length of training."""
    (tmp_path / "videos").symlink_to(need("davis"))
    (tmp_path / "my_tracker.py").write_text(*blocks("tutorial", "python"))
    script = without_pip("".join(blocks("tutorial", "sh")))
    script = script.replace("--out ours ", "--out ours --steps 2 --set train.episodes=8 ")
    path = install(tmp_path / "venv", f"savipp[model] @ {wheel}")
    run("bash", "-ec", script, cwd=tmp_path, PATH=path)
    table = pd.read_csv(tmp_path / "comparison/tracking.csv", index_col="model")
    assert set(table.index) == {"savipp_lite", "box_flow", "mine"}
    assert 10 < table.box_miou["mine"] < table.box_miou["box_flow"]
    assert "mine" in (tmp_path / "comparison/report.html").read_text()
