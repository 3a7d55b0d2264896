"""The files that a user's own code reads while it runs, as Python's audit events report them.

They include the modules that it imports, by whatever route, and its weights and settings. Installed
libraries, the system's files and its own scratch files are left out.
"""

import functools
import importlib.util
import json
import os
import site
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from savipp_core.cache import cache_folder
from savipp_core.code_identity import PACKAGES, whole_module
from savipp_core.contents import content_digest, stamps
from savipp_core.hashing import package_folder

LOG_VARIABLE = "SAVIPP_READS"  # a file to which a stage's processes each add what they read
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/usr/lib", "/usr/share/")
_their_code: set[str] = set()
_written: set[str] = set()
_logged: set[str] = set()
read_so_far: list[str] = []


def watch(modules: Iterable[Path]) -> None:
    """From now on, notes what is read while one of these modules, or one that they load, runs."""
    if not _their_code:
        _not_theirs()
        sys.addaudithook(_note)
    _their_code.update(map(str, modules))


def logged_in(log: Path) -> dict[str, dict[str, str]]:
    """Returns each file's stamp at the time when it was first read."""
    return dict(map(json.loads, reversed(log.read_text().splitlines())))


def name_of(path: str, root: Path) -> str:
    """Returns a name that is the same in every clone, if the file has one."""
    for folder, prefix in ((root, ""), (Path.home(), "~/")):
        if Path(path).is_relative_to(folder):
            return f"{prefix}{Path(path).relative_to(folder)}"
    return path


def digest_of(path: str, remember: bool = True) -> str | None:
    """Returns None if nothing is there. A module's comments and formatting do not count."""
    if path.endswith(".py") and os.path.isfile(path):
        return whole_module("", Path(path))[0]
    return content_digest(path, remember)


@functools.cache
def _not_theirs() -> tuple[str, ...]:
    libraries = [*site.getsitepackages(), site.getusersitepackages(), os.path.dirname(os.__file__)]
    folders = [*libraries, cache_folder(), *map(package_folder, PACKAGES)]
    return (*_SYSTEM, *(f"{folder}/" for folder in folders))


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "import"):
        return
    given = arguments[event == "import"]  # only a compiled module's import names its file
    if not isinstance(given, str | bytes | os.PathLike):
        return
    path = os.path.abspath(os.fsdecode(given))
    if path in _written or path == os.environ.get(LOG_VARIABLE) or path.startswith(_not_theirs()):
        return
    if event == "open" and arguments[2] & (os.O_TRUNC | os.O_EXCL | os.O_WRONLY):
        _written.add(path)
        return
    is_compiled = path.endswith(".pyc") and "__pycache__" in path
    source = importlib.util.source_from_cache(path) if is_compiled else path
    callers = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    if _their_code.isdisjoint(callers) and not (is_compiled and source in _their_code):
        return
    if is_compiled:  # Python then reads the source, and so cannot miss an edit of the same length
        raise FileNotFoundError(path)
    if os.path.isfile(path):
        _their_code.update([path] * path.endswith(".py"))
        read_so_far.append(path)
        if (log := os.environ.get(LOG_VARIABLE)) and path not in _logged:
            _logged.add(path)
            with open(log, "a") as stream:
                stream.write(json.dumps([path, stamps(path)]) + "\n")
