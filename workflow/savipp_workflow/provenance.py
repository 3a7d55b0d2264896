"""What a stage ran on. dvc.lock has the hashes of its inputs and outputs.

Nothing here depends on the time, the host's name or the checkout's path.
"""

import importlib.metadata
import os
import platform
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.machine import usable_cores
from savipp_core.params import Record, parse_json, record_text
from savipp_workflow.work import Work

REVISION_VARIABLE = "SAVIPP_REVISION"  # for a machine that has the code without its repository
_SHARED = "provenance.json"
# By module. A stage records those that it loaded.
_PACKAGES = {
    **{name: name for name in ("savipp", "numpy", "scipy", "jax", "jaxlib", "flax", "optax")},
    **{name: name for name in ("grain", "pandas", "matplotlib", "simplejpeg", "deflate", "av")},
    **{name: name for name in ("torch", "transformers")},  # in a user's tracker
    "apache_beam": "apache-beam",
    "array_record": "array-record",
    "cv2": "opencv-python-headless",
    "orbax": "orbax-checkpoint",
    "PIL": "pillow",
    "waymo_open_dataset": "waymo-open-dataset-tf-2-12-0",
}


class Hardware(Record, frozen=True):
    cpu: str
    cores: int
    accelerators: tuple[str, ...]


class Provenance(Record, frozen=True):
    stage: str | None = None  # None for a command that was run by hand
    command: tuple[str, ...] = ()  # of one that was run by hand; dvc.lock has a stage's
    commit: str | None
    dirty: bool  # whether anything but results and lock files differed from the commit
    seeds: tuple[int, ...]
    hardware: Hardware | None  # None if the run was found finished, with no record of its training
    packages: dict[str, str]
    code: dict[str, str]  # by module, a digest of the parts that the stage uses
    settings: dict[str, Any] = Field(default_factory=dict)
    read: dict[str, str] = Field(default_factory=dict)  # digests of the user's files, by name
    identity: str | None = None  # the digest that dvc.lock has for this run of the stage
    fingerprint: str | None = None  # of the run that it trained
    dataset: dict[str, str] = Field(default_factory=dict)  # see `Work`

    @property
    def revision(self) -> str:
        if self.commit is None:
            return "no commit"
        return f"{self.commit[:10]}{' with uncommitted changes' * self.dirty}"


class Recorder:
    """Notes the commit when a command starts, and writes its provenance when it has finished."""

    def __init__(self, path: Path, **described: Any) -> None:
        self._path, self._described = path, described
        self._commit, self._dirty = revision()

    def finish(self, work: Work) -> None:
        copies = [storage.join(work.shared_folder, _SHARED)] if work.shared_folder else []
        earlier = _earlier([str(self._path), *copies], work) if work.found_finished else None
        record = earlier or Provenance(
            commit=self._commit,
            dirty=self._dirty,
            seeds=tuple(work.seeds),
            hardware=None if work.found_finished else this_hardware(),
            packages={} if work.found_finished else _loaded_packages(),
            code={},
            fingerprint=work.fingerprint,
            dataset=dict(work.dataset),
        )
        blank: dict[str, Any] = {"stage": None, "identity": None, "settings": {}, "read": {}}
        code = {**self._described["code"], **work.user_code}
        described = blank | {"command": ()} | self._described | {"code": code}
        text = record_text(record.model_copy(update=described).model_dump(mode="json"))
        paths = [str(self._path), *([] if work.found_finished else copies)]
        storage.write_all(dict.fromkeys(paths, text))


def _earlier(paths: Sequence[str], work: Work) -> Provenance | None:
    """A finished run stays credited to the commit and machine that trained it."""
    for path in paths:
        with suppress(SavippError, FileNotFoundError):
            earlier = parse_json(Provenance, storage.read_bytes(path), path)
            if earlier.fingerprint == work.fingerprint:
                return earlier
    return None


def read_provenance(path: Path) -> Provenance:
    return parse_json(Provenance, path.read_bytes(), str(path))


def installed_version(package: str) -> str | None:
    try:
        return (
            platform.python_version()
            if package == "python"
            else importlib.metadata.version(package)
        )
    except importlib.metadata.PackageNotFoundError:
        return None


def this_hardware() -> Hardware:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    fields = re.findall(r"^(?:model name|cpu family|model)\s*: (.*)", text, re.M)
    devices = sys.modules["jax"].devices() if "savipp_model.runs.backend" in sys.modules else []
    return Hardware(
        cpu=" ".join([platform.machine(), *reversed(fields[:3])]),
        cores=usable_cores(),
        accelerators=tuple(device.device_kind for device in devices if device.platform != "cpu"),
    )


def _loaded_packages() -> dict[str, str]:
    loaded = ["python", *(name for module, name in _PACKAGES.items() if module in sys.modules)]
    return {name: installed_version(name) or "unknown" for name in loaded}


def revision() -> tuple[str | None, bool]:
    """Returns the commit, and whether the tree differs from it."""
    if told := os.environ.get(REVISION_VARIABLE):
        commit, _, dirty = told.partition("+")
        return commit or None, bool(dirty)
    status = _git("status", "--porcelain", "--", ":(top,exclude)results", ":(top,exclude)*dvc.lock")
    if "not a git repository" in status.stderr:
        return None, True
    if status.returncode:  # as for a checkout that another user owns
        raise SavippError(f"The commit cannot be recorded. git says: {status.stderr.strip()}")
    commit = _git("rev-parse", "--verify", "--quiet", "HEAD").stdout.strip()
    return commit or None, bool(status.stdout) or not commit


def _git(*arguments: str) -> subprocess.CompletedProcess[str]:
    in_english = os.environ | {"LC_ALL": "C"}
    return subprocess.run(["git", *arguments], capture_output=True, text=True, env=in_english)
