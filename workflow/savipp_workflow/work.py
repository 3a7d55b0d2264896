"""What a command tells the recorder of its provenance."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Work(NamedTuple):
    seeds: Sequence[int] = ()
    fingerprint: str | None = None  # of the run that it trained
    found_finished: bool = False
    shared_folder: str | None = None  # in a bucket: it keeps a copy of the provenance
    user_code: Mapping[str, str] = {}  # digests of the modules of a user's tracker
    dataset: Mapping[str, str] = {}  # digests of the `shards` that it made, and of their `inputs`
