"""Files that may be local or in Google Cloud Storage, addressed by plain strings."""

import base64
import fnmatch
import functools
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import fsspec
import google_crc32c

from savipp_core.hashing import json_digest
from savipp_core.outputs import replacing, write_files

_CHUNK_BYTES = 1 << 20
_ANSWER_S = 10


def is_remote(path: str) -> bool:
    return path.startswith("gs://")


def is_emulated(path: str) -> bool:
    return is_remote(path) and bool(os.environ.get("STORAGE_EMULATOR_HOST"))


def bucket_exists(path: str) -> bool:
    """Says whether the path's bucket exists. It does not wait long for an answer."""
    bucket = path.removeprefix("gs://").partition("/")[0]
    with suppress(FileNotFoundError), file_system(path) as files:
        try:
            files.call("GET", "b/{}/o", bucket, maxResults=1, timeout=_ANSWER_S)
        except fsspec.FSTimeoutError:
            raise OSError(f"Cannot reach {path}: no answer in {_ANSWER_S} s") from None
        return True
    return False


def absolute(path: str) -> str:
    """Returns the form of a path that means the same to every worker."""
    return path.rstrip("/") if is_remote(path) else os.path.abspath(os.path.expanduser(path))


def join(folder: str, *names: str) -> str:
    return "/".join([folder.rstrip("/"), *names])


def place_in(bucket: str, folder: str) -> str:
    """Places a folder by its path from here, which is the same in every clone.

    No two folders get one place.
    """
    relative = Path(os.path.relpath(folder))
    if relative.parts and os.pardir not in relative.parts:
        return join(bucket, relative.as_posix())
    whole = Path(folder).resolve()
    return join(bucket, f"{whole.name}-{json_digest(str(whole))[:8]}")


def size_of(path: str) -> int | None:
    """Returns a file's size in bytes, or None if there is no such file."""
    with suppress(FileNotFoundError, NotADirectoryError), file_system(path) as files:
        info = files.info(path)
        return int(info["size"]) if info["type"] == "file" else None
    return None


def files_in(folder: str) -> list[str]:
    """Returns the files directly inside a folder, sorted. A missing folder has none."""
    return _inside(folder, is_folder=False)


def names_under(folder: str) -> list[str]:
    """Returns the files at any depth, by their paths from the folder."""
    names = [path.rpartition("/")[2] for path in files_in(folder)]
    for inner in folders_in(folder):
        names += [f"{inner.rpartition('/')[2]}/{name}" for name in names_under(inner)]
    return names


def folders_in(folder: str) -> list[str]:
    return _inside(folder, is_folder=True)


def files_named(pattern: str) -> list[str]:
    """Returns a file itself, or a folder's own files, or else those that a glob names.

    So a path with brackets in it is a path, if there is one.
    """
    if size_of(pattern) is not None:
        return [pattern]
    return files_in(pattern) or _matching(pattern, is_folder=False)


def folders_named(pattern: str) -> list[str]:
    with file_system(pattern) as files:
        return [pattern] if files.isdir(pattern) else _matching(pattern, is_folder=True)


@contextmanager
def open_read(path: str, download_bytes: int = 16 << 20) -> Iterator[IO[bytes]]:
    """Yields a seekable stream. From a bucket, it fetches `download_bytes` at a time."""
    with file_system(path) as files, files.open(path, "rb", block_size=download_bytes) as stream:
        yield stream


def read_bytes(path: str) -> bytes:
    with file_system(path) as files:
        return bytes(files.cat_file(path))


def write_bytes(path: str, data: bytes) -> None:
    write_all({path: data})


def write_all(contents: Mapping[str, bytes]) -> None:
    """Writes in order, and each file whole or not at all, as a bucket always does."""
    write_files({Path(path): data for path, data in contents.items() if not is_remote(path)})
    for path in filter(is_remote, contents):
        with file_system(path) as files:
            files.pipe_file(path, contents[path])


def copy(source: str, target: str) -> None:
    """Copies from a local file or to one. A whole file is written, or nothing."""
    if is_remote(target):
        write_bytes(target, read_bytes(source))
        return
    with (
        open_read(source) as stream,
        replacing(Path(target)) as partial,
        partial.open("wb") as file,
    ):
        shutil.copyfileobj(stream, file, _CHUNK_BYTES)


def move_folder(source: str, target: str) -> None:
    delete_folder(target)
    with file_system(source) as files:
        files.mv(source, target, recursive=True)


def delete_folder(folder: str) -> None:
    with file_system(folder) as files:
        if files.exists(folder):
            files.rm(folder, recursive=True)


def delete(path: str) -> None:
    with suppress(FileNotFoundError), file_system(path) as files:
        files.rm_file(path)


def crc32c(path: str, offset: int = 0, size: int | None = None) -> str:
    """Returns CRC32C of a file or a part of it, in hex.

    A bucket knows a whole file's without a read.
    """
    if is_remote(path) and size is None:
        with file_system(path) as files:
            return base64.b64decode(files.info(path)["crc32c"]).hex()
    crc, left = 0, os.path.getsize(path) if size is None else size
    with open_read(path) as stream:
        stream.seek(offset)
        while chunk := stream.read(min(left, _CHUNK_BYTES)):
            crc, left = google_crc32c.extend(crc, chunk), left - len(chunk)
    return f"{crc:08x}"


@contextmanager
def file_system(path: str) -> Iterator[Any]:
    """A failure to reach a bucket is an OSError, and so is never taken for bad data."""
    if not is_remote(path):
        yield fsspec.filesystem("file")
        return
    from aiohttp import ClientError
    from gcsfs.retry import HttpError
    from google.auth.exceptions import GoogleAuthError

    try:
        yield _buckets(os.environ.get("STORAGE_EMULATOR_HOST"))
    except (HttpError, ClientError, GoogleAuthError) as error:
        raise OSError(f"Cannot reach {path}: {error}") from None


@functools.cache
def _buckets(emulator: str | None) -> Any:
    from gcsfs.core import GCSFileSystem
    from google.auth.exceptions import DefaultCredentialsError

    connect = functools.partial(GCSFileSystem, endpoint_url=emulator, use_listings_cache=False)
    if not emulator:
        with suppress(DefaultCredentialsError):
            return connect(token="google_default")
    return connect(token="anon")  # a public bucket, such as Kubric's, needs no credentials


def _inside(folder: str, is_folder: bool) -> list[str]:
    with file_system(folder) as files:
        if not files.isdir(folder):
            return []
        if is_remote(folder):
            entries = files.ls(folder, detail=True)
            found = {e["name"].rpartition("/")[2]: e["type"] == "directory" for e in entries}
        else:  # fsspec would leave out a broken link, and take a link to a folder for neither kind
            found = {entry.name: entry.is_dir() for entry in os.scandir(folder)}
    # A bucket's console makes an empty object for each folder, whose name ends in a slash.
    return sorted(join(folder, name) for name, kind in found.items() if name and kind == is_folder)


def _matching(pattern: str, is_folder: bool) -> list[str]:
    """Wildcards count only after the last folder that exists as it is written."""
    with file_system(pattern) as files:
        folder, rest = pattern, list[str]()
        while not files.isdir(folder) and "/" in folder.removeprefix("gs://"):
            folder, _, name = folder.rpartition("/")
            rest.insert(0, name)
    found = [folder]
    for depth, name in enumerate(rest, 1):
        inner = (p for each in found for p in _inside(each or "/", is_folder or depth < len(rest)))
        found = [path for path in inner if fnmatch.fnmatchcase(path.rpartition("/")[2], name)]
    return found if rest else []
