"""Driving DVC and git in scratch workspaces."""

import contextlib
import json
import re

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
