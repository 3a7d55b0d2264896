"""`savipp init`: studies outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

from savipp_core import outputs
from savipp_core.errors import SavippError
from savipp_core.hashing import package_folder
from savipp_workflow import pipeline_file
from savipp_workflow.plan.study import Plan
from savipp_workflow.provenance import installed_version
from savipp_workflow.workspace import LINKS, Workspace

_DVC_CONFIG = b"[core]\n    analytics = false\n    check_update = false\n"
_MARK = "# Links to the installed savipp."


def make_workspace(folder: Path, study: str | None = None) -> str:
    """Makes one with every study, or with one as the root's. Returns what to tell the user."""
    if _is_workspace(folder):
        if study:
            raise SavippError(f"{folder} is a workspace already. Choose a new folder for {study}.")
        _set_up(folder)
        return f"Brought {folder} in step with the installed savipp"
    if folder.exists() and any(folder.iterdir()):
        raise SavippError(f"{folder} is not empty, and is not a savipp workspace")
    if installed_version("dvc") is None:
        raise ModuleNotFoundError(name="dvc")
    outputs.write_files({folder / name: text for name, text in _starting_files(study).items()})
    _run(folder, "git", "init", "--quiet")
    _run(folder, sys.executable, "-m", "dvc", "init", "--quiet")
    outputs.write_files({folder / ".dvc/config": _DVC_CONFIG})
    _set_up(folder)
    _run(folder, "git", "add", "--all")
    return f"Made {folder}. There, commit the files and run `dvc repro`."


def link_code(folder: Path) -> None:
    if not _is_workspace(folder):
        raise SavippError(f"{folder} is not a savipp workspace")
    for package, code in LINKS.items():
        link = folder / code
        link.parent.mkdir(parents=True, exist_ok=True)
        if link.is_symlink():
            link.unlink()
        link.symlink_to(package_folder(package))
    outputs.write_files({folder / pipeline_file.LINKED: f"{_MARK}\n".encode()})


def _shipped() -> Workspace:
    """A wheel carries the studies. An editable install has them in its checkout."""
    package = package_folder("savipp")
    return Workspace(package / "workspace" if (package / "workspace").is_dir() else package.parent)


def _starting_files(study: str | None) -> dict[str, bytes]:
    shipped = _shipped()
    files = {".dvcignore": next(shipped.root.glob("*dvcignore")).read_bytes()}
    if study is None:
        paths = shipped.studies().values()
        return files | {str(path.relative_to(shipped.root)): path.read_bytes() for path in paths}
    text = shipped.study(study)[1].read_bytes()
    return files | {"params.yaml": text.replace(f" studies/{study}/dvc.yaml".encode(), b"")}


def _set_up(folder: Path) -> None:
    ignore = folder / ".gitignore"
    lines = ignore.read_text("utf-8").splitlines() if ignore.is_file() else []
    wanted = (_shipped().root / ".gitignore").read_text("utf-8").splitlines()
    wanted += [_MARK, *(f"/{code}" for code in LINKS.values())]
    lines += [line for line in wanted if line not in lines]
    outputs.write_files({ignore: "\n".join([*lines, ""]).encode()})
    link_code(folder)
    workspace = Workspace(folder.absolute())
    for study in workspace.studies():
        pipeline_file.sync(Plan(workspace, study))


def _is_workspace(folder: Path) -> bool:
    ignore = folder / ".gitignore"
    return ignore.is_file() and _MARK in ignore.read_text("utf-8")


def _run(folder: Path, *command: str) -> None:
    # DVC would report its first command before any setting could forbid that.
    quiet = os.environ | {"DVC_NO_ANALYTICS": "1"}
    done = subprocess.run(command, cwd=folder, env=quiet, capture_output=True, text=True)
    if done.returncode:
        raise SavippError(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
