"""A finished job's proof of what it read and wrote, which holds until DVC has recorded it."""

from pathlib import Path

from savipp_core import storage
from savipp_core.hashing import file_digest, json_digest
from savipp_core.params import Record


class Receipt(Record, frozen=True):
    asked: str  # a digest of the command and the identity that it was submitted with
    inputs: str
    outputs: str
    seconds: float


def stamp(root: Path, made: tuple[str, ...], given: tuple[str, ...] = ()) -> str:
    """Returns a stamp that is cheap to take on a terabyte.

    What a stage has `made` is described by its JSON files, and a change to the data that was
    `given` shows in a size or a time.
    """
    entries: list[object] = []
    for path in (*made, *given):
        if storage.is_remote(path):
            entries.append(storage.names_under(path))
            continue
        for name in [""] if (root / path).is_file() else storage.names_under(str(root / path)):
            file = root / path / name
            if path in given:
                entries.append((name, file.stat().st_size, file.stat().st_mtime_ns))
            elif not file.name.startswith("."):
                digest = file_digest(file) if file.suffix == ".json" else None
                entries.append((path, name, file.stat().st_size, digest))
    return json_digest(entries)
