"""What a stage ran on. dvc.lock has the hashes of its inputs, parameters and outputs.

Nothing here depends on the time, the host's name or the checkout's path.
"""

import importlib.metadata
import os
import platform
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from savipp_core import storage
from savipp_core.errors import SavippError, some_of
from savipp_core.hashing import source_digests
from savipp_core.params import Record, parse_json

_SOURCES = ("savipp_core", "savipp_pipelines", "savipp_model", "savipp_evaluation")
# By module. A stage records those that it loaded.
_PACKAGES = {
    **{name: name for name in ("savipp", "numpy", "scipy", "jax", "jaxlib", "flax", "optax")},
    **{name: name for name in ("grain", "pandas", "matplotlib", "simplejpeg", "deflate")},
    "apache_beam": "apache-beam",
    "array_record": "array-record",
    "cv2": "opencv-python-headless",
    "orbax": "orbax-checkpoint",
    "waymo_open_dataset": "waymo-open-dataset-tf-2-12-0",
}


class Hardware(Record, frozen=True):
    cpu: str
    cores: int
    accelerators: tuple[str, ...]


class Provenance(Record, frozen=True):
    commit: str | None
    dirty: bool  # whether anything but results and lock files differed from the commit
    seeds: tuple[int, ...]
    hardware: Hardware
    packages: dict[str, str]
    code: dict[str, str]  # the start of the SHA-256 of each of our modules that the stage loaded

    @property
    def revision(self) -> str:
        return f"{(self.commit or 'no commit')[:10]}{' with uncommitted changes' * self.dirty}"


class Recorder:
    """Looks at the code when a stage starts. DVC hashes it only afterwards."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._code = source_digests(*_SOURCES)
        self._commit = _git("rev-parse", "HEAD")
        self._dirty = bool(
            _git("status", "--porcelain", "--", ":(exclude)results", ":(exclude)*dvc.lock")
        )

    def finish(self, seeds: Sequence[int]) -> None:
        loaded = {
            file: digest for file, digest in self._code.items() if _module_of(file) in sys.modules
        }
        now = source_digests(*_SOURCES)
        if edited := [file for file, digest in loaded.items() if now.get(file) != digest]:
            raise SavippError(f"{some_of(edited)} changed while this stage ran. Run it again.")
        versions = {
            package: importlib.metadata.version(package)
            for module, package in _PACKAGES.items()
            if module in sys.modules
        }
        record = Provenance(
            commit=self._commit,
            dirty=self._dirty,
            seeds=tuple(seeds),
            hardware=this_hardware(),
            packages={"python": platform.python_version(), **versions},
            code={file: digest[:12] for file, digest in loaded.items()},
        )
        storage.write_bytes(self.path, record.model_dump_json().encode() + b"\n")


def read_provenance(path: Path) -> Provenance:
    return parse_json(Provenance, path.read_bytes(), str(path))


def this_hardware() -> Hardware:
    info = Path("/proc/cpuinfo")
    fields = (
        re.findall(r"^(?:model name|cpu family|model)\s*: (.*)", info.read_text(), re.M)
        if info.exists()
        else []
    )
    devices = sys.modules["jax"].devices() if "savipp_model.runs.backend" in sys.modules else []
    return Hardware(
        cpu=" ".join([platform.machine(), *reversed(fields[:3])]),
        cores=len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1,
        accelerators=tuple(device.device_kind for device in devices if device.platform != "cpu"),
    )


def _module_of(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _git(*arguments: str) -> str | None:
    done = subprocess.run(["git", *arguments], capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else None
