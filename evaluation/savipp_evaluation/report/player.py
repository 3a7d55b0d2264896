"""The rows and the clips that the page's player shows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from savipp_core import pictures
from savipp_core.dataset import Dataset
from savipp_evaluation.report.films import player_clip
from savipp_evaluation.report.forecast_clips import forecast_clips, forecast_runs
from savipp_evaluation.report.run_files import RunFiles
from savipp_evaluation.report.showcase import DEPTH_LEVELS, Showcase, depth_colours, median_of
from savipp_evaluation.report.tracking_clips import tracking_clips, tracking_runs
from savipp_evaluation.scoring.scores import Protocol
from savipp_evaluation.tables.study import Run

_DEPTH_TICKS = (3, 5, 10, 20, 40, 75)  # metres


class Player(NamedTuple):
    ranked: list[Showcase]  # the featured run's clips from best to worst, with its pane alone
    absent: list[Run]  # the lines that were scored alike, and have nothing to show
    classes: dict[str, list[int]]  # the colour of each that the clips' maps have
    data: dict[str, Any]  # for player.js

    @property
    def depth_scale(self) -> dict[str, Any]:
        """Returns its colours from near to far, and how far along it each tick is, in per cent."""
        places = np.interp(np.log(_DEPTH_TICKS), np.log(DEPTH_LEVELS[[0, -1]]), (0, 100))
        ticks = dict(zip(_DEPTH_TICKS, places.round(1).tolist(), strict=True))
        return {"colours": depth_colours()[1:, :3].tolist(), "ticks": ticks}


def player_of(
    files: RunFiles, dataset: Dataset, protocol: Protocol, compared: Sequence[str]
) -> Player | None:
    """Returns None if the featured run has no clip to show, as on whole videos."""
    scores = files.featured.scores
    if scores.videos:
        return None
    runs = (forecast_runs if scores.forecast else tracking_runs)(files, compared)
    showcases = forecast_clips if scores.forecast else tracking_clips
    ranked, clips = [], []
    for clip in showcases(runs, files, dataset, protocol):
        clips.append(player_clip(clip))
        ranked += [clip._replace(rows=clip.rows[:1], mistakes=())] if clip.rank else []
    if not ranked:
        return None
    median = median_of(ranked)
    data = {
        "fps": protocol.fps,
        "colours": pictures.PALETTE[1:32].tolist(),
        "rows": [files.name(run) for run in runs],
        "start": {
            "clip": [clip.rank for clip in ranked].index(median.rank),
            "frame": median.telling_frame,
            "left": 0,
            "right": _strongest_other(runs),
        },
        "clips": clips,
    }
    shown = {run.folder for run in runs}
    absent = [run for run in files.comparable(compared) if run.folder not in shown]
    return Player(ranked, absent, _classes(scores.forecast, ranked), data)


def _classes(forecast: Any, clips: Sequence[Showcase]) -> dict[str, list[int]]:
    names = forecast.classes if forecast else ()
    colours = pictures.class_colours(np.arange(len(names), dtype=np.uint8))
    return {
        name: colour.tolist()
        for name, colour in zip(names, colours, strict=True)
        if any((clip.frames == colour).all(axis=-1).any() for clip in clips)
    }


def _strongest_other(runs: Sequence[Run]) -> int:
    """Returns the best other row, of those that learn nothing if there are any.

    The player starts with it on the right.
    """

    def merit(number: int) -> tuple[bool, float]:
        scores = runs[number].scores
        overlaps = (score or 0 for name, score in scores.headline.items() if "iou" in name)
        return scores.learning is None, sum(overlaps)

    return max(range(1, len(runs)), key=merit, default=0)
