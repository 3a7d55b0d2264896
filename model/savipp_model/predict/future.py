"""Forecasting a user's class maps."""

from pathlib import Path

import numpy as np

from savipp_core import pictures, storage
from savipp_core.errors import SavippError
from savipp_core.frame_files import only_sequence, usual_step
from savipp_core.hashing import json_digest
from savipp_core.label_maps import class_set, read_class_map
from savipp_core.outputs import new_folder
from savipp_model.runs.trained import TrainedModel


def forecast_folder(
    model: TrainedModel, folder: Path, out: Path, horizon: int, classes: str | None
) -> None:
    """The new maps have the size and the ids of the given ones."""
    if model.family.forecast is None:
        raise SavippError(f"{model.record.name} is a tracker. Use `savipp predict`.")
    context = model.record.model["context"]
    known = class_set(classes or model.record.data.parameters.class_set or "")
    maps = only_sequence(str(folder), known.find_maps(storage.files_in(str(folder))))
    recent = maps.part(slice(-context, None))
    for before, after, periods in zip(
        recent.paths, recent.paths[1:], recent.steps(usual_step([maps])), strict=False
    ):
        if periods != 1:
            raise SavippError(
                f"From {before} to {after} is not the usual step between these maps. "
                f"Motion is measured on the last {context}, which must have no gap."
            )
    past = [read_class_map(storage.read_bytes(path), known, path) for path in recent.paths]
    if len({each.shape for each in past}) > 1:
        raise SavippError(f"The last maps in {folder} differ in size")
    given = [model.record.weights_sha256, list(map(storage.crc32c, recent.paths)), horizon, classes]
    with new_folder(out, json_digest(given)) as scratch:
        for ahead, future in enumerate(model.forecast(np.stack(past), horizon, known.names), 1):
            (scratch / f"ahead_{ahead:03d}.png").write_bytes(
                pictures.encode_ids(known.to_values(future))
            )
