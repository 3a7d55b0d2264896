"""Files that may be local or in Google Cloud Storage, addressed by plain strings."""

import base64
import fnmatch
import functools
import glob
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import google_crc32c

from savipp_core.errors import SavippError

_CHUNK_BYTES = 1 << 20


def is_remote(path: str) -> bool:
    return path.startswith("gs://")


def absolute(path: str) -> str:
    """The form of a path that means the same to every worker."""
    return path.rstrip("/") if is_remote(path) else os.path.abspath(os.path.expanduser(path))


def join(folder: str, *names: str) -> str:
    return "/".join([folder.rstrip("/"), *names])


def size_of(path: str) -> int | None:
    """A file's size in bytes, or None if there is no such file."""
    if not is_remote(path):
        return os.path.getsize(path) if os.path.isfile(path) else None
    with _bucket(path) as (bucket, name):
        blob = bucket.get_blob(name) if name else None
        return None if blob is None else int(blob.size)


def files_in(folder: str) -> list[str]:
    """The files directly inside a folder, sorted. A missing folder has none."""
    if not is_remote(folder):
        if not os.path.isdir(folder):
            return []
        return sorted(join(folder, entry.name) for entry in os.scandir(folder) if entry.is_file())
    with _bucket(join(folder, "")) as (bucket, prefix):
        blobs = bucket.list_blobs(prefix=prefix, delimiter="/")
        return sorted(f"gs://{bucket.name}/{blob.name}" for blob in blobs if blob.name != prefix)


def matching(pattern: str) -> list[str]:
    """The files that a glob names, sorted. A wildcard never crosses a slash."""
    if not is_remote(pattern):
        return sorted(filter(os.path.isfile, glob.glob(pattern)))
    with _bucket(pattern) as (bucket, name):
        return sorted(
            f"gs://{bucket.name}/{blob.name}"
            for blob in bucket.list_blobs(prefix=re.split(r"[*?\[]", name)[0])
            if blob.name.count("/") == name.count("/") and fnmatch.fnmatchcase(blob.name, name)
        )


@contextmanager
def open_read(path: str, download_bytes: int = 16 << 20) -> Iterator[IO[bytes]]:
    """A seekable stream. From a bucket, it fetches `download_bytes` at a time."""
    if not is_remote(path):
        with open(path, "rb") as stream:
            yield stream
        return
    with _bucket(path) as (bucket, name):
        if (blob := bucket.get_blob(name)) is None:
            raise SavippError(f"{path} does not exist")
        with blob.open("rb", chunk_size=download_bytes) as stream:
            yield stream


def read_bytes(path: str) -> bytes:
    with open_read(path) as stream:
        return stream.read()


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """A temporary name that becomes `path` once it is whole, so that a kill leaves no half file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = (scratch or path.parent) / f".{uuid.uuid4().hex}.partial"
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: str | Path, data: bytes, scratch: str | None = None) -> None:
    """Write a whole file or nothing. A local one is staged in `scratch`, on the same disk."""
    if is_remote(str(path)):
        with _bucket(str(path)) as (bucket, name):
            bucket.blob(name).upload_from_string(data, "application/octet-stream")
    else:
        with replacing(Path(path), Path(scratch) if scratch else None) as partial:
            partial.write_bytes(data)


def copy(source: str, target: str, scratch: str | None = None) -> None:
    """Copy a whole file or nothing, as `write_bytes` does."""
    with open_read(source) as stream:
        if is_remote(target):
            with _bucket(target) as (bucket, name):
                bucket.blob(name).upload_from_file(stream, size=size_of(source))
        else:
            with (
                replacing(Path(target), Path(scratch) if scratch else None) as partial,
                partial.open("wb") as copied,
            ):
                shutil.copyfileobj(stream, copied, _CHUNK_BYTES)


def delete(path: str) -> None:
    if not is_remote(path):
        Path(path).unlink(missing_ok=True)
    elif size_of(path) is not None:
        with _bucket(path) as (bucket, name):
            bucket.delete_blob(name)


def crc32c(path: str, offset: int = 0, size: int | None = None) -> str:
    """CRC32C of a file or a part of it, in hex. A bucket knows a whole file's without a read."""
    if is_remote(path) and size is None:
        with _bucket(path) as (bucket, name):
            return base64.b64decode(bucket.get_blob(name).crc32c).hex()
    crc, left = 0, os.path.getsize(path) if size is None else size
    with open_read(path) as stream:
        stream.seek(offset)
        while chunk := stream.read(min(left, _CHUNK_BYTES)):
            crc, left = google_crc32c.extend(crc, chunk), left - len(chunk)
    return f"{crc:08x}"


@contextmanager
def _bucket(path: str) -> Iterator[tuple[Any, str]]:
    """The bucket and object name of a gs:// path. Only lasting failures become user errors."""
    from google.api_core.exceptions import Forbidden, NotFound, Unauthorized
    from google.auth.exceptions import DefaultCredentialsError

    bucket, _, name = path.removeprefix("gs://").partition("/")
    try:
        yield _client().bucket(bucket), name
    except (Forbidden, NotFound, Unauthorized, DefaultCredentialsError) as error:
        raise OSError(f"Cannot reach {path}: {error}") from None


@functools.cache
def _client() -> Any:
    from google.cloud.storage import Client

    return Client(project=None)
