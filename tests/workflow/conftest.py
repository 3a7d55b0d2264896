import shutil

import pytest

from tests.commands import run
from tests.shared_data import ROOT
from tests.workflow.workspaces import commit

_MADE_BY_SMOKE = ("results/smoke", "studies/smoke/dvc.lock")


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """The working tree, as a repository of one commit."""
    folder = tmp_path_factory.mktemp("source")
    for name in run(
        "git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT
    ).splitlines():
        if (ROOT / name).is_file() and not name.startswith(_MADE_BY_SMOKE):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", "--quiet", folder)
    commit(folder)
    return folder
