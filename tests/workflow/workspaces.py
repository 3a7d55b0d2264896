"""Driving DVC and git in scratch workspaces."""

import contextlib
import json
import re

import numpy as np
import PIL.Image

from tests.commands import run, savipp
from tests.shared_data import ROOT


def stages_run(output):
    """Apart from those that only work out what is stale."""
    names = re.findall(r"Running stage '(?:.*:)?(.*)':", output)
    return [name for name in names if name not in ("link", "plan")]


def commit(folder):
    run("git", "add", "--all", cwd=folder)
    run("git", "commit", "--quiet", "--allow-empty", "--message=Work", cwd=folder)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def savipp_in(folder, *arguments, fails=False):
    with contextlib.chdir(folder):
        return savipp(*arguments, fails=fails)


def audit(folder, *arguments, fails=False):
    output = savipp_in(folder, "audit", "--json", *arguments, fails=fails)
    return json.loads(output[output.index("{\n") :])


def blocks(page, language):
    """The fenced blocks of a page of the docs."""
    text = (ROOT / "docs" / f"{page}.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def write_video(folder, speed=1):
    """Ten frames of a square that moves 1 pixel a frame, with MOT labels that move at `speed`."""
    (folder / "img1").mkdir(parents=True, exist_ok=True)
    ground = np.random.default_rng(list(folder.name.encode())).integers(
        0, 90, (48, 64, 3), np.uint8
    )
    for time in range(10):
        image = ground.copy()
        image[10:30, 10 + time : 30 + time] = 255
        PIL.Image.fromarray(image).save(folder / f"img1/{time + 1:06d}.png")
    write_labels(folder, speed)


def write_labels(folder, speed):
    lines = (f"{time + 1},1,{11 + speed * time},11,20,20,1,1,1\n" for time in range(10))
    (folder / "gt.txt").write_text("".join(lines))
