"""Digests of what a file or a folder holds, wherever it lies and however it is linked."""

import base64
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress

from savipp_core import outputs, storage
from savipp_core.cache import cache_folder
from savipp_core.hashing import json_digest
from savipp_core.progress import say

_LITTER = ("Thumbs.db", "desktop.ini", "__MACOSX", "__pycache__")
_SLOW_BYTES = 5e9
_SETTLED_NS = 2e9  # a file system's clock may be this coarse, and miss a second write


def stamps(path: str) -> dict[str, str]:
    """Returns, for each file at or under a path, a text that any write to that file changes."""
    if storage.is_remote(path):
        with storage.file_system(path) as files:
            found = files.find(path, detail=True)
        prefix = path.removeprefix("gs://").rstrip("/")
        return {
            name.removeprefix(prefix): f"{info['size']} {base64.b64decode(info['crc32c']).hex()}"
            for name, info in found.items()
            if all(map(_is_content, name.removeprefix(prefix).split("/")[1:]))
        }
    return {
        name: f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
        for name, stat in _walk(path, "", ())
    }


def content_digest(path: str, remember: bool = True) -> str | None:
    """Returns a digest of the files' names, sizes and CRC32C, or None if nothing is there.

    A bucket knows those without a read, so its files and a copy of them on a disk agree.
    With `remember`, a file is read again only when its stamp has changed.
    """
    started, found = time.time_ns(), stamps(path)
    if not found or storage.is_remote(path):
        return json_digest(found) if found else None
    memo = cache_folder() / "checksums" / json_digest(os.path.realpath(path))
    known: dict[str, str] = {}
    with suppress(OSError, ValueError):
        known = json.loads(memo.read_bytes()) if remember else {}
    unread = {name: stamp.split()[1] for name, stamp in found.items() if stamp not in known}
    if sum(map(int, unread.values())) > _SLOW_BYTES:
        say(f"Reading {len(unread)} files in {path}, to see whether they have changed")
    known |= {found[name]: f"{size} {storage.crc32c(path + name)}" for name, size in unread.items()}
    if remember and unread:
        settled = (s for s in found.values() if started - int(s.split()[-1]) > _SETTLED_NS)
        outputs.write_files({memo: json.dumps({s: known[s] for s in settled}).encode()})
    return json_digest({name: known[stamp] for name, stamp in found.items()})


def _is_content(name: str) -> bool:
    """A bucket's console marks a folder with an object whose name ends in a slash."""
    return bool(name) and not name.startswith(".") and name not in _LITTER


def _walk(path: str, name: str, above: tuple[str, ...]) -> Iterator[tuple[str, os.stat_result]]:
    """Follows links, but not one that leads back to a folder above it."""
    if os.path.isfile(path):
        yield name, os.stat(path)
    elif os.path.isdir(path) and (real := os.path.realpath(path)) not in above:
        for entry in sorted(os.listdir(path)):
            if _is_content(entry):
                yield from _walk(f"{path}/{entry}", f"{name}/{entry}", (*above, real))
