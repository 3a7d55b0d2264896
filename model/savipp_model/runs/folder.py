"""A run folder: final weights, and a record that says how to load them and what they are from."""

import hashlib
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import Field

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.manifest import Parameters
from savipp_core.params import Record, parse_versioned, validate
from savipp_model.nn.config import ModelConfig
from savipp_model.nn.presets import PRESETS
from savipp_model.runs.settings import TrainParams

FORMAT_VERSION = 3
RECORD, WEIGHTS = "run.json", "weights.safetensors"
CHECKPOINTS, EARLIER, CURVES = "checkpoints", "earlier", "curves"
UNFINISHED = "unfinished.json"  # the record of the run that was started last, until it finishes
FROZEN = "frozen.safetensors"  # beside its checkpoints, which hold only the trained weights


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


def checkpoint_folder(folder: str, fingerprint: str) -> str:
    return storage.join(folder, CHECKPOINTS, fingerprint[:16])


def with_weights(record: RunRecord, weights: dict[str, np.ndarray]) -> tuple[RunRecord, bytes]:
    data = safetensors.numpy.save(weights)
    return record.model_copy(update={"weights_sha256": hashlib.sha256(data).hexdigest()}), data


def write_run(folder: str, record: RunRecord, weights: dict[str, np.ndarray]) -> None:
    record, data = with_weights(record, weights)
    files = {WEIGHTS: data, RECORD: record.text()}
    storage.write_all({storage.join(folder, name): data for name, data in files.items()})
    storage.delete(storage.join(folder, UNFINISHED))


def has(folder: str, *names: str) -> bool:
    return all(storage.size_of(storage.join(folder, name)) is not None for name in names)


def read_record(folder: str) -> RunRecord:
    if not has(folder, RECORD, WEIGHTS):
        raise SavippError(f"{folder} is not a finished run: it lacks {RECORD} or {WEIGHTS}")
    return record_in(storage.join(folder, RECORD))


def record_in(path: str) -> RunRecord:
    record = parse_versioned(RunRecord, storage.read_bytes(path), path, "run", FORMAT_VERSION)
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


def read_weights(folder: str, record: RunRecord) -> dict[str, np.ndarray]:
    data = storage.read_bytes(path := storage.join(folder, WEIGHTS))
    if hashlib.sha256(data).hexdigest() != record.weights_sha256:
        raise SavippError(f"{path} is not the file that its {RECORD} describes")
    return safetensors.numpy.load(data)
