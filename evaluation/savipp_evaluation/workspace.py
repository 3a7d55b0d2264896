"""`savipp init`: the studies, outside the checkout."""

import shutil
import subprocess
from pathlib import Path

from dvc.repo import Repo

from savipp_core.errors import SavippError
from savipp_core.hashing import package_folder

# Stages depend on code by these paths. A workspace has links there, to the installed packages.
CODE_FOLDERS = (
    "core/savipp_core",
    "pipelines/savipp_pipelines",
    "model/savipp_model",
    "evaluation/savipp_evaluation",
)
_FILES = (
    "dvc.yaml",
    "params.yaml",
    ".dvcignore",
    ".gitignore",
    "studies/*/dvc.yaml",
    "studies/*/params.yaml",
)
_MARK = "# Links to the installed savipp. In a clone, `savipp init .` makes them again."


def make_workspace(folder: Path) -> str:
    """Returns what to tell the user."""
    ignore = folder / ".gitignore"
    if ignore.is_file() and _MARK in ignore.read_text("utf-8"):
        _link_code(folder)
        return f"Linked {folder} to the installed savipp"
    if folder.exists() and any(folder.iterdir()):
        raise SavippError(f"{folder} is not empty, and is not a savipp workspace")
    package = package_folder("savipp")
    # A wheel carries the studies. An editable install has them in its checkout.
    studies = package / "workspace" if (package / "workspace").is_dir() else package.parent
    for file in (file for pattern in _FILES for file in studies.glob(pattern)):
        target = folder / file.relative_to(studies)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    with ignore.open("a", encoding="utf-8") as stream:
        stream.write("\n".join(["", _MARK, *(f"/{code}" for code in CODE_FOLDERS), ""]))
    _link_code(folder)
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    with Repo.init(str(folder)) as repo, repo.config.edit("repo") as config:
        config["core"] |= {"analytics": False, "check_update": False}
    subprocess.run(["git", "-C", folder, "add", "--all"], check=True)
    return f"Made {folder}. There, commit the files and run `dvc repro`."


def _link_code(folder: Path) -> None:
    for link in (folder / code for code in CODE_FOLDERS):
        link.parent.mkdir(exist_ok=True)
        if link.is_symlink():
            link.unlink()
        link.symlink_to(package_folder(link.name))
