"""What is kept between commands, and is safe to delete."""

import os
from contextlib import suppress
from pathlib import Path

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.hashing import file_digest

LIMIT_VARIABLE = "SAVIPP_CACHE_GB"
_USUAL_LIMIT_GB = 60  # all of Waymo, at both of the paper's sizes


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "savipp"


def local_copy(location: str, sha256: str, size: int) -> Path:
    """Returns a local copy of a shard in a bucket.

    The copies that were least recently asked for make room.
    """
    copy = cache_folder() / "shards" / sha256
    if copy.exists() and file_digest(copy) == sha256:
        copy.touch()
        return copy
    _trim(copy.parent, size)
    storage.copy(location, str(copy))
    if file_digest(copy) != sha256:
        raise SavippError(f"The shard {location} differs from its manifest")
    return copy


def _trim(folder: Path, room: int) -> None:
    try:
        allowed = float(os.environ.get(LIMIT_VARIABLE) or _USUAL_LIMIT_GB) * 1e9 - room
    except ValueError:
        raise SavippError(f"{LIMIT_VARIABLE} must be a number of gigabytes") from None
    copies = []
    for path in folder.glob("[!.]*"):
        with suppress(FileNotFoundError):  # another process is trimming too
            copies.append((path.stat().st_mtime_ns, path.stat().st_size, path))
    for _, size, path in sorted(copies, reverse=True):
        if (allowed := allowed - size) < 0:
            path.unlink(missing_ok=True)
