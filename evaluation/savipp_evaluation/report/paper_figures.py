"""The SAVi++ paper's Figures 5 and 6, drawn from a study's own runs."""

import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from matplotlib.figure import Figure

from savipp_core import boxes, pictures
from savipp_core.dataset import Dataset
from savipp_evaluation.report.showcase import depth_layer
from savipp_evaluation.scoring.clips import Window, Windows
from savipp_evaluation.tables.figures import plain
from savipp_model.data.windows import window_starts
from savipp_model.interface import Tracker, Tracks

Strip = UInt8[np.ndarray, "time height width 3"]

_COLUMNS, _WIDE_COLUMNS = 6, 4
_LONGEST = 50  # frames
_LARGEST_MASK = 1300 / (128 * 192)  # of the frame; as in the paper, for unconditional models
_CELL_INCHES = 1.6
_LABEL_LETTERS = 20  # in a line
_SIGNED = {"Author": "savipp"}


def paper_figures(
    trackers: Mapping[str, Tracker], usual: Window, held_out: Dataset
) -> dict[str, bytes]:
    """Returns files by name. The first tracker is the featured one, and `usual` its median clip."""
    origin = "Simulated scenes. " * (held_out.manifest.origin == "simulated")
    featured, long_clip = next(iter(trackers)), _longest(held_out, usual.boxes.shape[1])
    figures = (
        _figure(usual, trackers, f"{origin}The clip with the median score of {featured}"),
        _figure(
            long_clip,
            {featured: trackers[featured]},
            f"{origin}The first long clip, tracked with no new boxes after frame 0",
        ),
    )
    files = {}
    for name, figure in zip(("comparison", "long_clip"), figures, strict=True):
        for suffix in ("png", "pdf"):
            undated = {"Software": None} if suffix == "png" else {"CreationDate": None}
            figure.savefig(
                buffer := io.BytesIO(), format=suffix, dpi=110, metadata=undated | _SIGNED
            )
            files[f"{name}.{suffix}"] = buffer.getvalue()
    return files


def is_our_figure(path: Path) -> bool:
    return re.search(rb"Author(\0| \()savipp", path.read_bytes()) is not None


def _longest(dataset: Dataset, objects: int) -> Window:
    """Returns the first window of the greatest length that the dataset has, up to a limit."""
    length = next(
        length
        for length in range(_LONGEST, 0, -1)
        for video in dataset
        if window_starts(video.index.ticks, video.labelled, length, length)
    )
    return Windows(dataset, length, objects)[0]


def _figure(clip: Window, trackers: Mapping[str, Tracker], title: str) -> Figure:
    strips = {"Video": clip.frames}
    if clip.depth.any():
        strips["LiDAR" if not clip.depth.all() else "True depth"] = _depth(clip.depth)
    is_marked = boxes.is_present(clip.boxes).any(axis=1)
    for name, tracker in trackers.items():
        (tracks,), label = tracker.track_batch([clip.given]), textwrap.fill(name, _LABEL_LETTERS)
        if tracks.depth is not None:
            strips[f"{label}\ndepth"] = _depth(tracks.depth)
        strips[f"{label}\nmasks"] = _masks(clip.frames, tracks, tracker.conditional)
        is_marked |= tracks.masks.any(axis=(1, 2))
    height, width = clip.frames.shape[1:3]
    columns = _WIDE_COLUMNS if width > 2 * height else _COLUMNS
    # Once all of the objects have left, the frames would show nothing.
    last = np.flatnonzero(is_marked).max(initial=0) or len(clip.frames) - 1
    times = {round(time) for time in np.linspace(0, last, columns)}
    return _grid(strips, sorted(times), title)


def _depth(metres: np.ndarray) -> Strip:
    numbers, colours = depth_layer(metres)
    return colours[numbers, :3] * (numbers > 0)[..., None]


def _masks(frames: Strip, tracks: Tracks, conditional: bool) -> Strip:
    masks = tracks.masks
    if not conditional:
        is_small = (np.bincount(masks.ravel()) / masks.size <= _LARGEST_MASK)[masks]
        masks = (masks + 1) * (is_small if is_small.any() else 1)  # or nothing would be drawn
    return pictures.blend(frames, pictures.mask_layer(masks, 0.6))


def _grid(strips: Mapping[str, Strip], times: Sequence[int], title: str) -> Figure:
    height, width = next(iter(strips.values())).shape[1:3]
    cell = _CELL_INCHES * max(width / height / 2, 1)
    size = 1.6 + cell * len(times), 0.6 + cell * height / width * len(strips)
    figure = Figure(size, layout="constrained")
    figure.suptitle(plain(title), fontsize="medium")
    rows = figure.subplots(len(strips), len(times), squeeze=False)
    for row, (label, strip) in zip(rows, strips.items(), strict=True):
        row[0].set_ylabel(plain(label), rotation=0, ha="right", va="center", fontsize="small")
        for axes, time in zip(row, times, strict=True):
            axes.imshow(strip[time], interpolation="none")
            axes.set(xticks=[], yticks=[])
    for axes, time in zip(rows[0], times, strict=True):
        axes.set_title(f"Frame {time}", fontsize="small")
    return figure
