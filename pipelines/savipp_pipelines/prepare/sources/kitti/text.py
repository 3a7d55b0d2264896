"""KITTI's text files."""

from collections.abc import Iterator

from savipp_core import storage


def fields_by_line(path: str) -> Iterator[tuple[int, list[str]]]:
    """Each line that is not blank, with its number."""
    text = storage.read_bytes(path).decode("utf-8-sig", errors="replace")
    return ((n, line.split()) for n, line in enumerate(text.splitlines(), 1) if line.strip())
