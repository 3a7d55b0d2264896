"""Forecasting a user's class maps."""

from pathlib import Path

import numpy as np

from savipp_core.errors import SavippError
from savipp_core.label_maps import class_set, read_class_map
from savipp_evaluation.predict.frames import image_files
from savipp_evaluation.predict.outputs import new_folder, save_indexed
from savipp_model.nn.config import ForecasterConfig
from savipp_model.runs.trained import TrainedModel


def forecast_folder(
    model: TrainedModel, folder: Path, out: Path, horizon: int, classes: str | None
) -> None:
    """The new maps have the size and the ids of the given ones."""
    if not isinstance(model.config, ForecasterConfig):
        raise SavippError(f"{model.record.name} is a tracker. Use `savipp predict`.")
    known = class_set(classes or model.record.data.parameters.class_set or "")
    files = image_files(folder, (".png",))[-model.config.context :]
    past = [read_class_map(path.read_bytes(), known, str(path)) for path in files]
    if len({each.shape for each in past}) > 1:
        raise SavippError(f"The last maps in {folder} differ in size")
    with new_folder(out) as scratch:
        for ahead, future in enumerate(model.forecast(np.stack(past), horizon, known.names), 1):
            save_indexed(known.to_values(future), scratch / f"ahead_{ahead:03d}.png")
