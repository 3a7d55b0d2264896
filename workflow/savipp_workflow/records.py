"""The small JSON files that a study's stages leave, or else git's copy of them."""

from functools import cached_property
from pathlib import Path
from typing import Any

from savipp_core.params import parse_json, record_text
from savipp_evaluation.scoring.scores import SCORES
from savipp_evaluation.tables.causes import RECORDS
from savipp_workflow.provenance import Provenance


class Records:
    """Files are named from the results folder. One that is not there is read from records.json."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def recorded(self) -> dict[str, bytes]:
        """Returns the files in records.json."""
        if not (path := self.folder / RECORDS).is_file():
            return {}
        records = parse_json(dict[str, Any], path.read_bytes(), str(path))
        return {name: record_text(record) for name, record in records.items()}

    def path(self, name: str) -> Path:
        return self.folder / name

    def read(self, name: str) -> bytes | None:
        path = self.path(name)
        if path.is_file():
            return path.read_bytes()
        # Scores that were made anew by hand must not take the recorded ones' provenance.
        return None if path.with_name(SCORES).is_file() else self.recorded.get(name)

    def provenance(self, name: str) -> Provenance | None:
        text = self.read(name)
        return None if text is None else parse_json(Provenance, text, str(self.path(name)))
