"""One writer a folder, whether it is local or a prefix of a bucket."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.outputs import exclusive

HEARTBEAT_S = 5.0
_MISSED_BEATS = 4
_OWNER_BYTES = 32

Check = Callable[[], None]  # raises if the folder has been taken over


@contextmanager
def one_writer(folder: str) -> Iterator[Check]:
    if storage.is_remote(folder):
        with exclusive_prefix(folder) as check:
            yield check
    else:
        with exclusive(Path(folder)):
            yield lambda: None


@contextmanager
def exclusive_prefix(prefix: str) -> Iterator[Check]:
    """Its holder keeps rewriting the lock, so one that stands still is a dead process's.

    A holder that was only asleep, or cut off, finds another's name there, and must stop.
    """
    path, owner = storage.join(prefix, ".lock"), uuid.uuid4().hex.encode()
    stopped, lost = threading.Event(), threading.Event()
    busy = SavippError(f"Another process is writing to {prefix}")
    if not _has_lapsed(path):
        raise busy
    try:
        with storage.file_system(path) as files:
            files.pipe_file(path, owner, mode="create")
    except FileExistsError:
        if _read(path) != owner:  # or the client has retried a write that had succeeded
            raise busy from None

    def is_ours() -> bool:
        if (_read(path) or b"")[:_OWNER_BYTES] != owner:
            lost.set()
        return not lost.is_set()

    def beat() -> None:
        while not stopped.wait(HEARTBEAT_S):
            with suppress(OSError):
                if is_ours():
                    storage.write_bytes(path, owner + uuid.uuid4().hex.encode())

    def check() -> None:
        if not is_ours():
            raise busy

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield check
    finally:
        stopped.set()
        heart.join()
        if is_ours():
            storage.delete(path)


def _has_lapsed(path: str) -> bool:
    seen = _read(path)
    for _ in range(_MISSED_BEATS if seen is not None else 0):
        time.sleep(HEARTBEAT_S)
        if (now := _read(path)) != seen:
            return now is None
    if seen is not None:
        storage.delete(path)
    return True


def _read(path: str) -> bytes | None:
    with suppress(FileNotFoundError):
        return storage.read_bytes(path)
    return None
