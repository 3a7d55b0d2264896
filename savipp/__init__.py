"""SAVi++ on driving video. Heavy libraries are imported only by the functions that need them."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from savipp_core.dataset import Dataset
    from savipp_model.runs.trained import TrainedModel

__all__ = ["load_model", "open_dataset"]


def open_dataset(folder: str | os.PathLike[str]) -> "Dataset":
    """Returns the videos that `savipp prepare` wrote to a folder or a gs:// prefix, in order of
    name."""
    from savipp_core.dataset import Dataset

    return Dataset(folder)


def load_model(run: str | os.PathLike[str]) -> "TrainedModel":
    """Returns the model in a run folder or a gs:// prefix; if it is unfinished, its latest
    checkpoint."""
    from savipp_model.runs.trained import load_model

    return load_model(run)
