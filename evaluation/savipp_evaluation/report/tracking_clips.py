"""The featured run's best and worst clips, and the clips of each row's worst objects."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np
import pandas as pd

from savipp_core import boxes, pictures
from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError
from savipp_evaluation.report.rows import ReportRow
from savipp_evaluation.report.showcase import Mistake, Pane, Showcase, picks
from savipp_evaluation.scoring import predictions
from savipp_evaluation.scoring.clips import Window, Windows
from savipp_evaluation.scoring.scores import PREDICTIONS, Protocol
from savipp_evaluation.scoring.spreadsheet import as_text
from savipp_evaluation.tables.render import HEADINGS
from savipp_model.interface import Tracks
from savipp_model.runs.trained import TrainedModel

Place = tuple[str, int]  # a video, as objects.csv spells it, and a window's start

_WORST_OBJECTS = 3  # of each row
_MORE_CLIPS = 9  # for those, at most; but each row has room for its very worst


class _Ranking:
    """A row's objects, from its worst, by the most telling score that they have."""

    def __init__(self, row: ReportRow) -> None:
        objects = row.objects()
        telling = (name for name in ("miou", "mask_iou", "box_miou") if objects[name].notna().any())
        self.metric = next(telling, "com")
        scored = objects.dropna(subset=self.metric)
        self._objects = scored.sort_values(
            self.metric, ascending=self.metric != "com", kind="stable"
        )
        self.by_clip = scored.groupby(["video", "start"])[self.metric].mean()

    @property
    def worst(self) -> pd.DataFrame:
        return self._objects.head(_WORST_OBJECTS)

    def clips_from_best(self) -> list[Place]:
        return list(self.by_clip.sort_values(ascending=self.metric == "com", kind="stable").index)

    def describe(self, score: float) -> str:
        return "" if np.isnan(score) else f"{HEADINGS[self.metric]} {score:.1f}"


def tracking_clips(
    model: TrainedModel, rows: Sequence[ReportRow], dataset: Dataset, protocol: Protocol
) -> Iterator[Showcase]:
    """The first row is the model's."""
    assert protocol.frames and protocol.objects
    windows, rankings = (
        Windows(dataset, protocol.frames, protocol.objects),
        list(map(_Ranking, rows)),
    )
    numbers = {
        (as_text(dataset[video].name), start): number
        for number, (video, start) in enumerate(windows.starts)
    }
    with ExitStack() as stack:
        folders = [row.folder for row in rows[1:] if row.folder]
        stored = [stack.enter_context(predictions.reading(f / PREDICTIONS)) for f in folders]
        for place, rank in _chosen(rankings).items():
            if place not in numbers:
                raise SavippError(
                    f"{rows[0].name} was evaluated on other data than {dataset.folder}"
                )
            clip = windows[numbers[place]]
            first, depth = _tracked(model, clip)
            said = [first, *(read(numbers[place]) for read in stored)]
            panes = [
                _pane(
                    each, len(clip.track_ids), ranking.describe(ranking.by_clip.get(place, np.nan))
                )
                for each, ranking in zip(said, rankings, strict=True)
            ]
            panes[0] = panes[0]._replace(layers={**panes[0].layers, **depth})
            mistakes = [
                mistake
                for row, (ranking, each) in enumerate(zip(rankings, said, strict=True))
                for mistake in _mistakes(row, ranking, place, clip, each)
            ]
            yield Showcase(rank, clip.video, clip.start, clip.frames, _truth(clip), panes, mistakes)


def _chosen(rankings: Sequence[_Ranking]) -> dict[Place, str | None]:
    ranked = rankings[0].clips_from_best()
    chosen: dict[Place, str | None] = {ranked[place]: rank for rank, place in picks(len(ranked))}
    limit = len(chosen) + max(_MORE_CLIPS, len(rankings))
    for place in range(_WORST_OBJECTS):
        for worst in (ranking.worst for ranking in rankings if place < len(ranking.worst)):
            if len(chosen) < limit:
                chosen.setdefault((worst["video"].iloc[place], worst["start"].iloc[place]), None)
    return chosen


def _tracked(model: TrainedModel, clip: Window) -> tuple[Tracks, dict[str, pictures.Layer]]:
    """Depth is not kept with the predictions, so the featured model runs again."""
    (tracks,) = model.tracker().track_batch([clip.given])
    if tracks.depth is None:
        return tracks, {}
    return tracks, {"Predicted depth": pictures.depth_layer(tracks.depth)}


def _pane(prediction: Tracks, objects: int, score: str) -> Pane:
    corners = None if prediction.boxes is None else prediction.boxes[:, :objects]
    return Pane({"Masks": pictures.mask_layer(prediction.masks)}, corners, score)


def _truth(clip: Window) -> Pane:
    layers = {} if clip.object_masks is None else {"Masks": pictures.mask_layer(clip.object_masks)}
    layers |= {"LiDAR": pictures.depth_layer(clip.depth)} if clip.depth.any() else {}
    return Pane(layers, clip.boxes[:, : len(clip.track_ids)])


def _mistakes(
    row: int, ranking: _Ranking, place: Place, clip: Window, said: Tracks
) -> Iterator[Mistake]:
    for rank, each in enumerate(ranking.worst.to_dict("records")):
        if (each["video"], each["start"]) == place:
            number = list(map(as_text, clip.track_ids)).index(each["track"])
            true = clip.boxes[:, number]
            found = np.concatenate([boxes.extents(mask, [number + 1]) for mask in said.masks])
            is_scored = boxes.is_present(true) | boxes.is_present(found)
            frame = 1 + int(np.where(is_scored, boxes.iou(true, found), np.inf)[1:].argmin())
            score = ranking.describe(each[ranking.metric])
            label = f"{clip.classes[number]} {clip.track_ids[number]} ({score})"
            yield Mistake(row, rank, number, frame, label)
