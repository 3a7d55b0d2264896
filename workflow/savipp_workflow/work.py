"""What a command tells the recorder of its provenance."""

from collections.abc import Sequence
from typing import NamedTuple


class Work(NamedTuple):
    seeds: Sequence[int] = ()
    fingerprint: str | None = None  # of the run that it trained
    found_finished: bool = False
