"""Getting our code to Dataflow's workers."""

import importlib.metadata
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from wheel.wheelfile import WheelFile

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.hashing import package_folder
from savipp_core.user_code import UserCode, is_address

_PACKAGES = ("savipp", "savipp_core", "savipp_pipelines")


def is_dataflow(settings: Mapping[str, Any]) -> bool:
    return "dataflow" in settings.get("runner", "").lower()


def with_our_code(
    settings: Mapping[str, Any], paths: Sequence[str], folder: Path, source: str
) -> dict[str, Any]:
    if local := [path for path in paths if not storage.is_remote(path)]:
        raise SavippError(f"Dataflow's workers cannot reach {local[0]}. Use gs:// paths.")
    packages = [*settings.get("extra_packages", ()), str(build_worker_wheel(folder, source))]
    # Beam would otherwise download every dependency here first, to stage it.
    return {"requirements_cache": "skip", **settings, "extra_packages": packages}


def build_worker_wheel(folder: Path, source: str = "") -> Path:
    """Returns a wheel of the very code that is running, whether from a checkout or installed.

    It pins our base dependencies to the versions here, so that workers write the same bytes.
    """
    version = importlib.metadata.version("savipp")
    base = [line for line in importlib.metadata.requires("savipp") or () if "extra ==" not in line]
    names = [re.split(r"[^\w.-]", line)[0] for line in base]
    # Dataflow's image brings Beam, with the protobuf and Arrow that it was built for.
    loose = ("apache-beam", "protobuf", "pyarrow")
    pins = [
        line if name in loose else f"{name}=={importlib.metadata.version(name)}"
        for name, line in zip(names, base, strict=True)
    ]
    path = folder / f"savipp-{version}-py3-none-any.whl"
    with WheelFile(path, "w") as wheel:
        for root in map(package_folder, _PACKAGES):
            for file in sorted(root.rglob("*.py")):
                wheel.write(str(file), file.relative_to(root.parent).as_posix())
        own = UserCode.at(source, Path.cwd()).files() if is_address(source) else {}
        for module, file in own.items():
            inner = "/__init__.py" if file.name == "__init__.py" else ".py"
            wheel.write(str(file), module.replace(".", "/") + inner)
        metadata = ["Metadata-Version: 2.1", "Name: savipp", f"Version: {version}"]
        metadata += [f"Requires-Dist: {pin}" for pin in pins]
        info = f"savipp-{version}.dist-info"
        wheel.writestr(f"{info}/METADATA", "\n".join(metadata) + "\n")
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
    return path
