"""A run folder: final weights, and a record that says how to load them and what they are from."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.hashing import file_digest
from savipp_core.manifest import Parameters
from savipp_core.params import Record, parse_json
from savipp_model.runs.settings import TrainParams

FORMAT_VERSION = 2
RECORD, WEIGHTS, CHECKPOINTS = "run.json", "weights.safetensors", "checkpoints"


class TrainingData(Record, frozen=True):
    digest: str
    origin: str
    parameters: Parameters
    size: tuple[int, int]
    videos: tuple[str, ...]


class RunRecord(Record, frozen=True):
    format_version: int = FORMAT_VERSION
    name: str
    row: str
    preset: str
    model: dict[str, Any]
    train: TrainParams
    data: TrainingData
    started_from: str | None  # the digest of the weights that it was fine-tuned from
    fingerprint: str
    first_loss: float | None  # means over the first and the last logging interval
    last_loss: float | None
    weights_sha256: str = ""


def write_run(folder: Path, record: RunRecord, weights: dict[str, np.ndarray]) -> None:
    storage.write_bytes(folder / WEIGHTS, safetensors.numpy.save(weights))
    record = record.model_copy(update={"weights_sha256": file_digest(folder / WEIGHTS)})
    storage.write_bytes(folder / RECORD, record.model_dump_json(indent=1).encode())


def read_record(folder: Path) -> RunRecord:
    path = folder / RECORD
    if not path.is_file() or not (folder / WEIGHTS).is_file():
        raise SavippError(f"{folder} is not a finished run: it lacks {RECORD} or {WEIGHTS}")
    try:
        version = json.loads(path.read_bytes())["format_version"]
    except (ValueError, KeyError, TypeError):
        raise SavippError(f"{path} is not the record of a savipp run") from None
    if version not in (1, FORMAT_VERSION):
        raise SavippError(
            f"{path} has run format {version}, and this savipp reads up to {FORMAT_VERSION}. "
            "Upgrade savipp."
        )
    record = parse_json(RunRecord, path.read_bytes(), str(path))
    return _from_format_1(record) if version == 1 else record


def _from_format_1(record: RunRecord) -> RunRecord:
    """Format 1 records no settings for anchors, which always had these."""
    falloffs = {"first_attention": (3, 6, 0.5), "attention": (3, 6, 0.5), "masks": (4, 5, 1)}
    added = {"anchors": falloffs | {"match_look": False}} if "anchored" in record.model else {}
    update = {"format_version": FORMAT_VERSION, "model": record.model | added}
    return record.model_copy(update=update)


def read_weights(folder: Path, record: RunRecord) -> dict[str, np.ndarray]:
    if file_digest(folder / WEIGHTS) != record.weights_sha256:
        raise SavippError(f"{folder / WEIGHTS} is not the file that {folder / RECORD} describes")
    return safetensors.numpy.load_file(folder / WEIGHTS)
