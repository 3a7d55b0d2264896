"""The featured run's best and worst clips, and the clips of each row's worst objects."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np
import pandas as pd

from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError
from savipp_core.spreadsheet import as_text
from savipp_evaluation.report.mistakes import explain
from savipp_evaluation.report.run_files import RunFiles
from savipp_evaluation.report.showcase import (
    MODELS_RUN,
    Mistake,
    Pane,
    Showcase,
    depth_layer,
    mask_layer,
    picks,
)
from savipp_evaluation.report.summary import MOST_TELLING
from savipp_evaluation.scoring import predictions
from savipp_evaluation.scoring.clips import Window, Windows
from savipp_evaluation.scoring.scores import Protocol
from savipp_evaluation.tables.render import HEADINGS
from savipp_evaluation.tables.study import Run
from savipp_model.interface import Tracks

Place = tuple[str, int]  # a video, as objects.csv spells it, and a window's start

_WORST_OBJECTS = 3  # of each row
_MORE_CLIPS = 9  # for those, at most; but each row has room for its very worst


class _Row:
    """A run in the player. Its objects are ranked by the most telling score that they have."""

    def __init__(self, run: Run, files: RunFiles, may_run: bool, stack: ExitStack) -> None:
        path = files.predictions(run)
        self._read = stack.enter_context(predictions.reading(path)) if path else None
        # Depth is not kept with the predictions, so a trained model runs again.
        self._tracker = files.tracker(run) if may_run else None
        self._no_depth = "It predicts no depth."
        if run.scores.learning and not self._tracker:
            self._no_depth = f"Depth is drawn for {MODELS_RUN} trained rows, and this is not one."
            self._no_depth = "Its weights were not here." if may_run else self._no_depth
        objects = files.objects(run, path)
        self.metric = next((name for name in MOST_TELLING if objects[name].notna().any()), "com")
        self._takes_boxes = objects["box_recall"].notna().any()
        scored, is_error = objects.dropna(subset=self.metric), self.metric == "com"
        from_worst = scored.sort_values(self.metric, ascending=not is_error, kind="stable")
        self.worst: list[dict] = from_worst.head(_WORST_OBJECTS).to_dict("records")
        by_clip = scored.groupby(["video", "start"])[self.metric].mean()
        self.clips_from_best = by_clip.sort_values(ascending=is_error, kind="stable")

    def tracks(self, window: int, clip: Window) -> Tracks:
        """Returns the predictions that were scored, with depth if the model predicts it."""
        again = self._tracker.track_batch([clip.given])[0] if self._tracker else None
        if self._read is None:  # scores of format 1 kept none
            assert again is not None
            return again
        if again is None or again.depth is None:
            self._tracker = None
            return self._read(window)
        return self._read(window)._replace(depth=again.depth)

    def pane(self, said: Tracks, clip: Window, place: Place) -> Pane:
        score = self.clips_from_best.get(place, np.nan)
        caption = "" if pd.isna(score) else f"Clip's mean: {HEADINGS[self.metric]} {score:.1f}"
        caption += "" if self._takes_boxes else ". Its colours are its own"
        layers = {"Masks": mask_layer(said.masks if self._takes_boxes else said.masks + 1)}
        layers |= {} if said.depth is None else {"Depth": depth_layer(said.depth)}
        found = said.boxes if self._takes_boxes else None
        corners = None if found is None else found[:, : len(clip.track_ids)]
        return Pane(layers, [caption], corners, {"Depth": self._no_depth})

    def mistakes(self, row: int, said: Tracks, clip: Window, place: Place) -> Iterator[Mistake]:
        for rank, each in enumerate(self.worst):
            if (each["video"], each["start"]) == place:
                yield explain(clip, said, each, self.metric, row, rank)


def tracking_runs(files: RunFiles, compared: Sequence[str]) -> list[Run]:
    """Returns the runs that the player can show, the featured one first."""
    return [r for r in files.comparable(compared) if r is files.featured or files.predictions(r)]


def tracking_clips(
    runs: Sequence[Run], files: RunFiles, dataset: Dataset, protocol: Protocol
) -> Iterator[Showcase]:
    assert protocol.frames and protocol.objects
    windows = Windows(dataset, protocol.frames, protocol.objects)
    numbers = {
        (as_text(dataset[video].name), start): number
        for number, (video, start) in enumerate(windows.starts)
    }
    run_again = [run.folder for run in runs if run.scores.learning][:MODELS_RUN]
    with ExitStack() as stack:
        rows = [_Row(run, files, run.folder in run_again, stack) for run in runs]
        for place, rank in _chosen(rows).items():
            if place not in numbers:
                raise SavippError(
                    f"{runs[0].folder} was evaluated on other data than {dataset.folder}"
                )
            clip, panes, mistakes = windows[numbers[place]], [], list[Mistake]()
            for number, row in enumerate(rows):
                said = row.tracks(numbers[place], clip)
                panes.append(row.pane(said, clip, place))
                mistakes += row.mistakes(number, said, clip, place)
            yield Showcase(rank, clip.video, clip.start, clip.frames, _truth(clip), panes, mistakes)


def _chosen(rows: Sequence[_Row]) -> dict[Place, str | None]:
    ranked = list(rows[0].clips_from_best.index)
    chosen: dict[Place, str | None] = {ranked[place]: rank for rank, place in picks(len(ranked))}
    limit = len(chosen) + max(_MORE_CLIPS, len(rows))
    for place in range(_WORST_OBJECTS):
        for worst in (row.worst[place] for row in rows if place < len(row.worst)):
            if len(chosen) < limit:
                chosen.setdefault((worst["video"], worst["start"]), None)
    return chosen


def _truth(clip: Window) -> Pane:
    layers = {} if clip.object_masks is None else {"Masks": mask_layer(clip.object_masks)}
    layers |= {"Depth": depth_layer(clip.depth)} if clip.depth.any() else {}
    captions = ["" if has_masks else "This frame has no true masks" for has_masks in clip.masked]
    missing = {"Depth": "This clip has no measured depth."}
    return Pane(layers, captions, clip.boxes[:, : len(clip.track_ids)], missing)
