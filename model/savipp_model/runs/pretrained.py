"""Pretrained weights, which a run refers to and does not copy."""

import os
from pathlib import Path

import numpy as np
import safetensors.numpy

from savipp_core.errors import Message, SavippError, gist
from savipp_core.hashing import file_digest
from savipp_model.interface import Checkpoint, ModelConfig

FOLDER_VARIABLE = "SAVIPP_PRETRAINED"
_FILE = "model.safetensors"


def pretrained_weights(model: ModelConfig) -> dict[str, np.ndarray]:
    """Returns the weights by their names in the model. Most models have none."""
    if (checkpoint := model.checkpoint) is None:
        return {}
    folder = os.environ.get(FOLDER_VARIABLE)
    path = Path(folder, _FILE) if folder else _downloaded(checkpoint)
    if not path.is_file():
        raise SavippError(
            f"{FOLDER_VARIABLE} is set, and there is no {path}. {_advice(checkpoint)}"
        )
    if (digest := file_digest(path)) != checkpoint.sha256:
        raise SavippError(
            f"{path} has the SHA-256 {digest}, and this model's encoder has {checkpoint.sha256}. "
            + _advice(checkpoint)
        )
    try:
        converted = checkpoint.convert(safetensors.numpy.load_file(path))
    except (KeyError, ValueError) as error:
        raise SavippError(f"{path} does not fit model.encoder: {gist(error)}") from None
    return {f"encoder/{name}": weight for name, weight in converted.items()}


def _downloaded(checkpoint: Checkpoint) -> Path:
    """A revision that is in the Hub's cache is found there, with no request."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(checkpoint.repository, _FILE, revision=checkpoint.revision))
    except Exception as error:  # the Hub's own kinds, and those of its HTTP client
        raise SavippError(
            f"Cannot download {checkpoint.repository} ({gist(error)}). {_advice(checkpoint)}"
        ) from None


def _advice(checkpoint: Checkpoint) -> Message:
    address = f"https://huggingface.co/{checkpoint.repository}/resolve/{checkpoint.revision}"
    return f"Download {address}/{_FILE} into a folder, and set {FOLDER_VARIABLE} to that folder."
