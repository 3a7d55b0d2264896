"""A run folder: final weights, and a record that says how to load them and what they are from."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import Field

from savipp_core import outputs
from savipp_core.errors import SavippError
from savipp_core.hashing import file_digest
from savipp_core.manifest import Parameters
from savipp_core.params import Record, parse_versioned, validate
from savipp_model.nn.config import ModelConfig
from savipp_model.nn.presets import PRESETS
from savipp_model.runs.settings import TrainParams

FORMAT_VERSION = 3
RECORD, WEIGHTS = "run.json", "weights.safetensors"
CHECKPOINTS, EARLIER = "checkpoints", "earlier"


class TrainingData(Record, frozen=True):
    digest: str
    origin: str
    parameters: Parameters
    size: tuple[int, int]
    videos: tuple[str, ...]  # with those of the run that it was fine-tuned from
    marks: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # by video; from format 3

    @property
    def seen(self) -> dict[str, tuple[str, ...]]:
        return {name: self.marks.get(name, ()) for name in self.videos}


class RunRecord(Record, frozen=True):
    format_version: int = FORMAT_VERSION
    name: str
    row: str
    preset: str
    model: dict[str, Any]
    train: TrainParams
    data: TrainingData
    started_from: str | None  # the digest of the weights that it was fine-tuned from
    code: str | None = None  # the digest of its code identity; from format 3
    precision: str | None = None  # what `train.precision` came to; from format 3
    fingerprint: str
    first_loss: float | None  # means over the first and the last logging interval
    last_loss: float | None
    weights_sha256: str = ""

    @property
    def config(self) -> ModelConfig:
        """From the record alone, so that a change to a preset changes no earlier run."""
        if self.preset not in PRESETS:
            raise SavippError(f"This savipp has no model '{self.preset}'. Upgrade savipp.")
        return validate(type(PRESETS[self.preset].model), self.model, f"the model of {self.name}")

    def text(self) -> bytes:
        return self.model_dump_json(indent=1).encode()


def checkpoint_folder(folder: Path, fingerprint: str) -> Path:
    return folder / CHECKPOINTS / fingerprint[:16]


def write_run(folder: Path, record: RunRecord, weights: dict[str, np.ndarray]) -> None:
    data = safetensors.numpy.save(weights)
    record = record.model_copy(update={"weights_sha256": hashlib.sha256(data).hexdigest()})
    outputs.write_files({folder / WEIGHTS: data, folder / RECORD: record.text()})


def read_record(folder: Path) -> RunRecord:
    path = folder / RECORD
    if not path.is_file() or not (folder / WEIGHTS).is_file():
        raise SavippError(f"{folder} is not a finished run: it lacks {RECORD} or {WEIGHTS}")
    record = parse_versioned(RunRecord, path.read_bytes(), str(path), "run", FORMAT_VERSION)
    if record.format_version == 1:
        record = _from_format_1(record)
    return _from_format_2(record) if record.format_version == 2 else record


def _from_format_1(record: RunRecord) -> RunRecord:
    """Format 1 records no settings for anchors, which always had these."""
    falloffs = {"first_attention": (3, 6, 0.5), "attention": (3, 6, 0.5), "masks": (4, 5, 1)}
    added = {"anchors": falloffs | {"match_look": False}} if "anchored" in record.model else {}
    return record.model_copy(update={"format_version": 2, "model": record.model | added})


def _from_format_2(record: RunRecord) -> RunRecord:
    """In format 2, `savipp_lite` names the small form of the paper's architecture."""
    preset = "savipp_small" if record.preset == "savipp_lite" else record.preset
    return record.model_copy(update={"format_version": FORMAT_VERSION, "preset": preset})


def read_weights(folder: Path, record: RunRecord) -> dict[str, np.ndarray]:
    if file_digest(folder / WEIGHTS) != record.weights_sha256:
        raise SavippError(f"{folder / WEIGHTS} is not the file that {folder / RECORD} describes")
    return safetensors.numpy.load_file(folder / WEIGHTS)
