"""savipp installed outside the checkout, and used as the docs say."""

import os
import re
import shutil
import sys

import pandas as pd
import pytest

from tests.commands import run
from tests.nuscenes import write_nuscenes
from tests.shared_data import ROOT, need
from tests.workflow.workspaces import blocks, edit

TOOLKIT = "waymo-open-dataset-tf-2-12-0==1.6.7"
ON_DAVIS, ON_NUSCENES = re.split(
    r"(?=savipp prepare nuscenes)", "".join(blocks("extending", "sh")), maxsplit=1
)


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


@pytest.fixture(scope="module")
def for_models(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("venv"), f"savipp[model] @ {wheel}")


def test_the_examples_of_videos_and_a_tracker(for_models, tmp_path):
    """As docs/extending.md has them, but for the length of training."""
    (tmp_path / "videos").symlink_to(need("davis"))
    (tmp_path / "my_tracker.py").write_text(*blocks("extending", "python"))
    assert blocks("report", "sh")[-1] in ON_DAVIS
    script = without_pip(ON_DAVIS)
    script = script.replace("--out ours ", "--out ours --steps 2 --set train.episodes=8 ")
    run("bash", "-ec", script, cwd=tmp_path, PATH=for_models)
    table = pd.read_csv(tmp_path / "comparison/tracking.csv", index_col="model")
    assert set(table.index) == {"savipp_lite", "box_flow", "mine"}
    assert 10 < table.box_miou["mine"] < table.box_miou["box_flow"]
    assert "mine" in (tmp_path / "comparison/report.html").read_text()


def test_the_examples_of_a_model_and_a_source(for_models, tmp_path):
    """As docs/extending.md has them, but for the length of training."""

    def shell(script):
        return run("bash", "-ec", script, cwd=tmp_path, PATH=for_models)

    write_nuscenes(tmp_path / "nuscenes")
    for name in ("own_model.py", "nuscenes_source.py"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    script = ON_NUSCENES.replace("--steps 3000", "--steps 2 --batch-size 2")
    shell(script)
    shell(
        "mkdir one && cp nuscenes/samples/*61-1.jpg one && savipp predict mine one --box 9,9,60,40"
    )
    assert "own_model:PRESET" in (tmp_path / "prediction/prediction.json").read_text()
    (train,) = (line for line in script.splitlines() if line.startswith("savipp train"))
    assert "holds this run, finished" in shell(train)
    before = (tmp_path / "mine/weights.safetensors").read_bytes()
    edit(tmp_path / "own_model.py", "LOSS_WEIGHT = 1.0", "LOSS_WEIGHT = 9.0")
    assert "Trained" in shell(train)
    assert (tmp_path / "mine/weights.safetensors").read_bytes() != before
