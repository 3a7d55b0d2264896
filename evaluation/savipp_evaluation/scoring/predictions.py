"""What a tracker made of each window, kept so that the report can show any row."""

import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from savipp_model.interface import Tracks

Keep = Callable[[int, Tracks], None]  # takes a window's number


@contextmanager
def keeping_in(path: Path) -> Iterator[Keep]:
    """Yields an .npz file, written a window at a time, with no time of day in it."""
    with zipfile.ZipFile(path, "w") as archive:

        def keep(window: int, prediction: Tracks) -> None:
            masks = prediction.masks.astype(np.min_scalar_type(prediction.masks.max()))
            for name, array in (("masks", masks), ("boxes", prediction.boxes)):
                if array is not None:
                    np.save(buffer := io.BytesIO(), array)
                    entry = zipfile.ZipInfo(f"{window}/{name}.npy")
                    archive.writestr(entry, buffer.getvalue(), zipfile.ZIP_DEFLATED, 1)

        yield keep


@contextmanager
def reading(path: Path) -> Iterator[Callable[[int], Tracks]]:
    with np.load(path) as archive:
        yield lambda window: Tracks(archive[f"{window}/masks"], archive.get(f"{window}/boxes"))


def is_ours(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return all(name.endswith(("/masks.npy", "/boxes.npy")) for name in archive.namelist())
