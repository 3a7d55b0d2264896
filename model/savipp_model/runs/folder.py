"""A run folder: final weights, and a record that says how to load them and what they are from."""

import hashlib
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import Field

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.manifest import Parameters
from savipp_core.params import Record, dotted, parse_versioned, validate
from savipp_model.families.registry import FAMILIES
from savipp_model.interface import Family, ModelConfig
from savipp_model.runs.migrations import FORMAT_VERSION, migrate
from savipp_model.runs.presets import check_apart, preset_named
from savipp_model.runs.settings import TrainParams

RECORD, WEIGHTS = "run.json", "weights.safetensors"
CHECKPOINTS, EARLIER, CURVES = "checkpoints", "earlier", "curves"
UNFINISHED = "unfinished.json"  # the record of the run that was started last, until it finishes
FROZEN = "frozen.safetensors"  # beside its checkpoints, which hold only the trained weights
OUTCOMES = ("precision", "first_loss", "last_loss", "weights_sha256")  # only training can tell them


class TrainingData(Record, frozen=True):
    digest: str
    origin: str
    parameters: Parameters
    size: tuple[int, int]
    videos: tuple[str, ...]  # with those of the run that it was fine-tuned from
    content_hashes: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # by video

    @property
    def seen(self) -> dict[str, tuple[str, ...]]:
        return {name: self.content_hashes.get(name, ()) for name in self.videos}


class RunRecord(Record, frozen=True):
    format_version: int = FORMAT_VERSION
    name: str
    row: str
    preset: str  # or MODULE:PRESET
    family: str
    model: dict[str, Any]
    train: TrainParams
    data: TrainingData
    started_from: str | None  # the digest of the weights that it was fine-tuned from
    code: str | None = None  # the digest of its code identity; from format 3
    user_code: dict[str, str] | None = None  # a digest of each of the user's modules
    precision: str | None = None  # what `train.precision` came to; from format 3
    fingerprint: str
    first_loss: float | None  # means over the first and the last logging interval
    last_loss: float | None
    weights_sha256: str = ""

    def resolve(self, folder: str) -> tuple[Family, ModelConfig]:
        """Returns the model of the run in `folder`.

        Its settings come from the record alone, so a change to a preset changes no earlier run.
        """
        if self.user_code:
            check_apart(self.preset, folder)
            family, model, _ = preset_named(self.preset)
        elif self.family in FAMILIES:
            family, model, _ = FAMILIES[self.family]
        else:
            raise SavippError(f"This savipp has no model family '{self.family}'. Upgrade savipp.")
        return family, validate(type(model), self.model, f"{self.name}: model")

    def settings(self) -> dict[str, Any]:
        """Returns all that decides what is learned, by dotted name."""
        made = {"started_from": self.started_from, "code": self.code, "data": self.data.digest}
        model = {"preset": self.preset} | self.model
        return dotted({"model": model, "train": self.train.model_dump(), "run": made})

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
    return parse_versioned(
        RunRecord, storage.read_bytes(path), path, "run", FORMAT_VERSION, migrate
    )


def read_weights(folder: str, record: RunRecord) -> dict[str, np.ndarray]:
    data = storage.read_bytes(path := storage.join(folder, WEIGHTS))
    if hashlib.sha256(data).hexdigest() != record.weights_sha256:
        raise SavippError(f"{path} is not the file that its {RECORD} describes")
    return safetensors.numpy.load(data)
