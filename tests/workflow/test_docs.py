"""The command lines of the README and the docs, run as they are written, in one workspace.

The studies are cut down in their params files, which leaves the commands alone.
"""

import re
import shutil
import sys

import numpy as np
import pandas as pd
import PIL.Image
import pytest
from ruamel.yaml import YAML

from tests.commands import run, savipp
from tests.conftest import TINY
from tests.shared_data import ROOT, need
from tests.videos import write_mp4
from tests.workflow.workspaces import blocks, commit

# In this order, each page finds what the ones before it made.
PAGES = [
    "../README",
    "data",
    "kitti",
    "paper",
    "training",
    "regions",
    "evaluation",
    "predict",
    "forecasting",
    "clusters",
    "studies",
    "audit",
]
RUN_STUDIES = ["../README", "paper", "forecasting", "studies"]
IN_A_CLOUD = ["dataflow", "tpu"]
FROM_A_WHEEL = ["extending", "report"]  # in test_installed.py
SETTING_UP = re.compile(r"^(make|source|xdg-open)\b.*\n", re.M)  # CI starts with these
ON_THE_DEMO, ON_WAYMO = re.split(
    r"(?=mkdir -p data)", SETTING_UP.sub("", "".join(blocks("tutorial", "sh")))
)


def cut_down(path, trains):
    params = YAML(typ="safe").load(path)
    data, sweeps = params.get("data", {}), params["sweeps"]
    if "simulate" in params:
        params["simulate"] |= {"training_scenes": 2, "validation_scenes": 2}
        params["simulate"] |= {"test_scenes": 2} if "test_scenes" in params["simulate"] else {}
    if "block_scenes" in data:
        data["block_scenes"] |= {"training_scenes": 1, "validation_scenes": 1}
    data |= {"sizes": ["16x24"]} if "sizes" in data else {}
    data |= {"training": ["3=0:5"], "validation": ["10"]} if data.get("source") == "kitti" else {}
    params["prepare"]["size"] = "16x24"
    params.pop("verify", None)  # the command is run on its page
    params["study"].pop("compared", None)
    if not trains:
        first = {key: values[:1] for key, values in sweeps["baselines"].items()}
        params["sweeps"] = {"baselines": first | ({"data": ["16x24"]} if "sizes" in data else {})}
        if others := sweeps.get("block_baselines"):
            params["sweeps"]["blocks"] = {key: values[:1] for key, values in others.items()}
    else:
        sweeps["baselines"]["rows"] = ["box_flow"]
        params["train"] |= {"steps": 2, "batch_size": 2}
        params["rows"]["savipp_lite"]["train"]["steps"] = 2
        params["simulate"]["validation_frames"] = 20
    YAML().dump(params, path)


def write_maps(folder, name, count, first):
    folder.mkdir(parents=True)
    for number in range(count):
        ids = np.zeros((8, 16), np.uint8)
        ids[first, number % 16], ids[0, number // 16] = 13, 10
        PIL.Image.fromarray(ids).save(folder / name.format(number))


@pytest.fixture(scope="module")
def workspace(streets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "workspace"
    savipp("init", folder)
    for path in (folder / "params.yaml", *folder.glob("studies/*/params.yaml")):
        cut_down(path, trains=path.parent == folder)
    shutil.copytree(streets / "raw", folder / "data/waymo")
    for name, sample in (("kitti", "kitti_drives"), ("camvid", "camvid/0016E5")):
        (folder / "data" / name).symlink_to(need(sample))
    blocks_folder, movi = folder.with_name("blocks"), folder / "data/movi/movi_c/128x128/1.0.0"
    scenes = "--scenes=moving", "--frames=24", "--training-scenes=1", "--validation-scenes=1"
    savipp("simulate", "--out", blocks_folder, *scenes)
    movi.mkdir(parents=True)
    for split, name in (("training", "train"), ("validation", "validation")):
        next(blocks_folder.glob(f"{split}/*")).rename(
            movi / f"movi_c-{name}.tfrecord-00000-of-00001"
        )

    (folder / "frames").symlink_to(need("kitti_tracking/training/image_02/0006"))
    (folder / "boxes.csv").write_text(*blocks("predict", "csv"))
    frames = [np.array(PIL.Image.open(path))[:374] for path in sorted(folder.glob("frames/*"))[:4]]
    write_mp4(folder / "drive.mp4", frames, 10)
    write_maps(folder / "maps/train", "{}.png", 14, 1)
    write_maps(folder / "maps/my_drive", "{}.png", 4, 2)
    for row, split in enumerate(("train", "val"), 3):
        name = "ulm_000001_{:06d}_pred_labelTrainIds.png"
        write_maps(folder / f"cityscapes/{split}/ulm", name, 14, row)
    run("savipp", "sync", cwd=folder)
    commit(folder)
    run("dvc", "repro", cwd=folder)  # as `make` does
    commit(folder)
    return folder


def test_every_page_with_commands_is_run():
    with_commands = {path.stem for path in ROOT.glob("docs/*.md") if blocks(path.stem, "sh")}
    assert with_commands == {*PAGES[1:], "tutorial", *IN_A_CLOUD, *FROM_A_WHEEL}


@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=[pytest.mark.long] * (page in RUN_STUDIES)) for page in PAGES]
)
def test_its_commands_run(workspace, page):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    scripts = [SETTING_UP.sub("", block) for block in blocks(page, "sh")]
    # test_smoke.py runs the one that starts by installing savipp.
    scripts = [script for script in scripts if not script.startswith("pip install")]
    scripts += re.findall(r"^\|.*\| `(dvc repro.*?)` \|", text, re.M)
    assert any(scripts)
    for script in scripts:
        shortened = script.replace("--steps 20000", "--steps 1")  # a day's training
        shortened = shortened.replace("--out out/run ", "--out out/run --steps 2 --batch-size 2 ")
        run("bash", "-eo", "pipefail", "-c", shortened, cwd=workspace, PAGER="cat")
    for program in blocks(page, "python"):
        run(sys.executable, "-c", program, cwd=workspace)


@pytest.mark.long
def test_the_tutorial_adds_a_run_to_the_demo(workspace):
    params = YAML(typ="safe").load(path := workspace / "params.yaml")
    params["sweeps"] |= YAML(typ="safe").load(blocks("tutorial", "yaml")[0])["sweeps"]
    YAML().dump(params, path)
    run("bash", "-ec", ON_THE_DEMO, cwd=workspace)
    assert 100 in set(pd.read_csv(workspace / "results/demo/tracking.csv").noise_cm)


@pytest.mark.long
def test_the_tutorial_takes_waymo_files_to_an_audited_table(streets, tmp_path):
    """The files are simulated, and the model is a tiny one on the CPU."""

    def small(text):
        return text.replace("128x192", "16x24")

    savipp("init", folder := tmp_path / "workspace")
    commit(folder)
    path = folder / "studies/waymo/params.yaml"
    params, sweeps, tiny = (
        YAML(typ="safe").load(small(text))
        for text in (path.read_text(), blocks("tutorial", "yaml")[1], TINY)
    )
    params["rows"]["savipp"] = tiny.pop("rows")["tiny"]
    params["launch"]["train"]["gpus"] = 0
    YAML().dump(params | sweeps | tiny, path)
    script = small(ON_WAYMO).replace("/mnt/waymo", str(streets / "raw"))
    assert "Passed: every stage matches" in run("bash", "-ec", script, cwd=folder)
    table = pd.read_csv(folder / "results/waymo/tracking.csv")
    assert set(table.model) == {"savipp", "box_copy", "box_flow"}
