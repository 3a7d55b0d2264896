"""One writer a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from savipp_core.errors import SavippError


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Hold a folder. The system lets go when the process dies, so a kill leaves no stale lock."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise SavippError(f"Another process is writing to {folder}") from None
    try:
        yield
    finally:
        lock.release()
