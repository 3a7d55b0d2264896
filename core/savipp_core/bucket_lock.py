"""One writer a prefix of a bucket."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from savipp_core import storage
from savipp_core.errors import SavippError

HEARTBEAT_S = 5.0
_MISSED_BEATS = 4


@contextmanager
def exclusive_prefix(prefix: str) -> Iterator[None]:
    """Its holder keeps rewriting the lock, so one that stands still is a dead process's."""
    path, stopped = storage.join(prefix, ".lock"), threading.Event()
    busy = SavippError(f"Another process is writing to {prefix}")
    if (seen := _read(path)) is not None:
        for _ in range(_MISSED_BEATS):
            time.sleep(HEARTBEAT_S)
            if (now := _read(path)) is None:
                break
            if now != seen:
                raise busy
        else:
            storage.delete(path)
    try:
        with storage.file_system(path) as files:
            files.pipe_file(path, uuid.uuid4().bytes, mode="create")
    except FileExistsError:
        raise busy from None

    def beat() -> None:
        while not stopped.wait(HEARTBEAT_S):
            with suppress(OSError):
                storage.write_bytes(path, uuid.uuid4().bytes)

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        stopped.set()
        heart.join()
        storage.delete(path)


def _read(path: str) -> bytes | None:
    with suppress(FileNotFoundError):
        return storage.read_bytes(path)
    return None
