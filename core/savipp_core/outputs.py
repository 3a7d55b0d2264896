"""The rules for what commands write.

A command replaces only what it wrote itself for the same job, unless it is told to. A failed or
killed one leaves the old output whole, and its rerun clears the scratch. Frames stay out of git.
"""

import errno
import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import filelock

from savipp_core.errors import SavippError
from savipp_core.hashing import file_digest

LEASE_S = 30.0
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524)  # the last is Linux's ENOTSUPP
_WRITTEN = "# Its files: "


def refusal(path: Path | str, holds: str) -> SavippError:
    return SavippError(f"{path} holds {holds}. Choose another output, or pass --replace.")


def check_replaceable(paths: Iterable[Path], is_ours: Callable[[Path], object]) -> None:
    """`is_ours` says whether this job wrote a file. It need not cope with files of other kinds."""
    for path in paths:
        try:
            allowed = not path.exists() or not path.stat().st_size or is_ours(path)
        except (SavippError, OSError, ValueError, LookupError, TypeError, AttributeError):
            allowed = False
        if not allowed:
            raise refusal(path, "something that this job did not write")


def write_files(files: Mapping[Path, bytes]) -> None:
    """No file takes its name until all are whole."""
    with ExitStack() as stack:
        # The first is renamed first, so a record can come after the data that it describes.
        for path, data in reversed(list(files.items())):
            stack.enter_context(replacing(path)).write_bytes(data)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary file that becomes `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _partial(path)
    with held(partial.with_suffix(".lock"), wait=True):
        try:
            yield partial
            partial.replace(path)
        except BaseException as error:
            partial.unlink(missing_ok=True)
            if isinstance(error, OSError) and error.errno and error.filename is None:
                error.filename = str(path)
            raise


def exclusive(folder: Path) -> AbstractContextManager[None]:
    """Allows one writer a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    return held(folder / ".lock", wait=False)


@contextmanager
def new_folder(out: Path, job: str) -> Iterator[Path]:
    """Yields a scratch folder whose files reach `out` when all are whole.

    `out` must be new, empty or this very job's, and a file that was edited there is never replaced.
    Git ignores both folders, since they hold a user's frames.
    """
    out, stamp = out.resolve(), f"# Written by savipp, for the job {job}\n*\n"
    mark = out / ".gitignore"
    earlier = mark.read_text(errors="replace") if mark.is_file() else ""
    if out.exists() and any(out.iterdir()) and not earlier.startswith(stamp):
        raise SavippError(f"{out} is not empty. Choose another --out.")
    scratch = out.with_name(f".savipp-{out.name}")
    with exclusive(scratch):
        try:
            _empty(scratch)
            (scratch / mark.name).write_text(stamp)
            yield scratch
            _take_over(scratch, out, stamp, json.loads(earlier.partition(_WRITTEN)[2] or "{}"))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def keep_out_of_git(path: Path) -> None:
    """Has git ignore what holds a dataset's frames, whose terms may forbid passing them on."""
    path = path.absolute()
    unignored = 1  # and 128 is outside any repository
    for each in (path, _partial(path)) if path.suffix else (path,):
        command = ["git", "check-ignore", "--quiet", "--", str(each)]
        if shutil.which("git") and _status(command, path.parent) == unignored:
            add_to_gitignore(each)


def add_to_gitignore(path: Path) -> None:
    ignore, pattern = path.with_name(".gitignore"), re.sub(r"[\\*?\[ ]", r"\\\g<0>", path.name)
    lines = ignore.read_bytes().splitlines() if ignore.exists() else []
    if (line := os.fsencode(f"/{pattern}")) not in lines:
        write_files({ignore: b"\n".join([*lines, line, b""])})


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name[-200:]}.partial")


def _status(command: list[str], folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    return subprocess.run(command, cwd=folder, capture_output=True).returncode


@contextmanager
def held(lock: Path, wait: bool) -> Iterator[None]:
    """Holds a lock file, and removes it afterwards. The system lets go if the process dies."""
    with ExitStack() as stack:
        try:
            _acquire(stack, lock, wait)
        except filelock.Timeout:
            raise SavippError(f"Another process is writing to {lock.parent}") from None
        yield


def _acquire(stack: ExitStack, lock: Path, wait: bool) -> None:
    """Where a filesystem has no `flock`, a lease stands in, which lapses if it is not renewed."""
    try:
        stack.enter_context(filelock.FileLock(lock, fallback_to_soft=False).acquire(blocking=wait))
        stack.callback(lock.unlink, missing_ok=True)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        lock.unlink(missing_ok=True)
        lease = filelock.SoftFileLease(lock.with_name(f"{lock.name}.lease"), lease_duration=LEASE_S)
        stack.enter_context(lease.acquire(timeout=-1 if wait else 1.5 * LEASE_S))


def _empty(scratch: Path) -> None:
    for entry in scratch.iterdir():
        if entry.is_dir():
            shutil.rmtree(entry)
        elif not entry.name.startswith(".lock"):
            entry.unlink()


def _take_over(scratch: Path, out: Path, stamp: str, written: Mapping[str, list[str]]) -> None:
    """Moves the files in, and removes the job's earlier ones. `written` has their digests."""
    files = (path for path in sorted(scratch.rglob("[!.]*")) if path.is_file())
    new = {path.relative_to(scratch).as_posix(): [file_digest(path)[:16]] for path in files}
    either = {
        name: sorted({*written.get(name, ()), *new.get(name, ())}) for name in {*written, *new}
    }
    for name, digests in either.items():
        if (out / name).exists() and file_digest(out / name)[:16] not in digests:
            raise SavippError(
                f"{out / name} was edited, or written by an earlier savipp, and the new results "
                "differ. Move it away, or choose another --out."
            )

    def record(digests: Mapping[str, list[str]]) -> None:
        text = f"{stamp}{_WRITTEN}{json.dumps(digests, sort_keys=True)}\n"
        (scratch / ".stamp").write_text(text)
        shutil.move(scratch / ".stamp", out / ".gitignore")

    out.mkdir(exist_ok=True)
    record(either)  # so that a rerun knows both, if this one is killed
    for name in either:
        if name in new:
            (out / name).parent.mkdir(exist_ok=True)
            shutil.move(scratch / name, out / name)
        elif (out / name).resolve().is_relative_to(out):
            (out / name).unlink(missing_ok=True)
    record(new)
